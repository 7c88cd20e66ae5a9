"""Classical machine learning."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import onnx

from bench.models.exporting import (
    SEED,
    InputSpec,
)


def sklearn_pipeline(path: Path) -> InputSpec:
    """Imputer, scaler, PCA and one-hot encoder feeding a forest and linear vote (ai.onnx.ml)."""
    from skl2onnx import to_onnx
    from sklearn.compose import ColumnTransformer
    from sklearn.decomposition import PCA
    from sklearn.ensemble import RandomForestClassifier, VotingClassifier
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    columns = 12
    random = np.random.default_rng(SEED)
    rows = random.uniform(0, 4, (2000, columns)).astype(np.float32)
    labels = (rows - 2).dot(random.normal(size=(columns, 3))).argmax(axis=1)
    rows[:, -2:] = np.floor(rows[:, -2:])
    numeric = make_pipeline(SimpleImputer(), StandardScaler(), PCA(8, random_state=SEED))
    features = ColumnTransformer(
        [
            ("numeric", numeric, list(range(columns - 2))),
            ("category", OneHotEncoder(handle_unknown="ignore"), [columns - 2, columns - 1]),
        ]
    )
    voters = [
        ("forest", RandomForestClassifier(50, max_depth=8, random_state=SEED)),
        ("linear", LogisticRegression(max_iter=500)),
    ]
    vote = VotingClassifier(voters, voting="soft", flatten_transform=False)
    pipeline = make_pipeline(features, vote).fit(rows, labels)
    onnx.save(to_onnx(pipeline, rows[:1], target_opset=17, options={"zipmap": False}), path)
    return InputSpec([{"X": [batch, columns]} for batch in (1, 64)], {"X": [0, 4]})
