import pytest
from support import tool

LIBRARY = tool.BUILD / "tests" / "libonnxsmith_custom_ops.so"


def model(before="Sin", node="acme.Double", after="Tanh"):
    text = f"g (float[N,4] x) => (float[N,4] y) {{ i = Identity(x) a = {before}(i) b = {node}(a) c = {after}(b) y = acme.Double(c) }}"
    return tool.parse(text, imports=', "acme" : 1')


def test_the_parts_around_unknown_nodes_are_verified(optimize):
    verdict = optimize(model()).verdict
    assert (verdict["status"], len(verdict["coverage"]["never_run"])) == ("verified", 2)
    assert '"acme.Double"' in verdict["notes"][0]


@pytest.mark.parametrize(
    ("change", "status"),
    [({"before": "Cos"}, 1), ({"after": "Softsign"}, 1), ({"node": "acme.Double<mode = 1>"}, 3), ({"node": "Neg"}, 3)],
)
def test_no_change_around_or_in_an_unknown_node_passes(compare, change, status):
    assert compare(model(), model(**change))[0] == status


def test_a_library_gives_the_kernels(compare):
    def doubled(body):
        return tool.parse(f"g (float[4] x) => (float[4] y) {{ y = {body} }}", imports=', "acme" : 1')

    assert compare(doubled("acme.Double(x)"), doubled("Add(x, x)"), "--custom-ops", LIBRARY)[0] == 0
    assert compare(doubled("acme.Double(x)"), doubled("Mul(x, x)"), "--custom-ops", LIBRARY)[0] == 1


def test_a_library_that_does_not_load_is_a_usage_error(optimize, tmp_path):
    result = optimize(model(), "--custom-ops", tmp_path / "missing.so")
    assert (result.status, "--custom-ops" in result.stderr) == (2, True)
