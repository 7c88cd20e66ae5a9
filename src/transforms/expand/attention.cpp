// The runtime's attention operators, as its CPU kernels compute them. Between the projections, every tensor is
// [batch, head, position, feature].

#include <algorithm>
#include <cmath>

#include "transforms/expand/expansion.h"

namespace onnxsmith {
namespace {

bool has_any_input(const Node& node, std::initializer_list<size_t> slots) {
  return std::ranges::any_of(slots, [&](size_t slot) { return node.optional_input(slot) != nullptr; });
}

bool is_head_count(std::int64_t heads) { return heads >= 1 && heads <= 1 << 16; }

Expr split_heads(const Expr& x, std::int64_t heads) {
  return transpose(reshape(x, {0, 0, heads, dim_of(x, 2) / heads}), {0, 2, 1, 3});
}

Expr join_heads(const Expr& x) { return reshape(transpose(x, {0, 2, 1, 3}), {0, 0, dim_of(x, 1) * dim_of(x, 3)}); }

Expr scores_of(const Node& node, const Expr& query, const Expr& key, DType dtype) {
  const float given = node.real("scale", 0);
  const Expr scale =
      given != 0 ? Expr(given) : cast(1 / call(Op::Sqrt, {cast(dim_of(query, 3), DType::float32)}), dtype);
  return call(Op::MatMul, {query * scale, transpose(key, {0, 1, 3, 2})});
}

Expr softmax(const Expr& scores) { return call(Op::Softmax, {scores}, {{"axis", 3}}); }

// Which keys a padding mask leaves, shaped to broadcast against the scores. A list holds the end of each sequence, and
// may go on with the starts.
Expr unmasked_keys(const Value& mask, const Expr& key) {
  if (mask.rank() != 1) return unsqueeze(less(0, mask), mask.rank() == 2 ? Ints{1, 2} : Ints{1});
  const Expr batch = dim_of(key, 0);
  const Expr places = cast(count_up(dim_of(key, 2)), DType::int32);
  const Expr has_starts = equal(dim_of(mask, 0), batch * 2);
  const Expr rows = count_up(batch);
  const Expr starts = gather(mask, rows + batch * cast(has_starts, DType::int64)) * cast(has_starts, DType::int32);
  return both(less(places, along(gather(mask, rows), 0, 4)), !less(places, along(starts, 0, 4)));
}

// What Attention and MultiHeadAttention share. `key` and `value` begin with `cached` positions from earlier runs.
Expr attend(const Node& node, const Exprs& heads, const Expr& cached, const Value* mask, const Value* bias) {
  const DType dtype = node.input(0).dtype();
  const Expr& query = heads[0];
  const Expr& key = heads[1];
  // A row that is masked throughout must not overflow. The kernel avoids that by working in float32.
  const double lowest = is_half(dtype) ? -largest_finite(dtype) / 2 : -largest_finite(dtype);
  const double filter = node.real("mask_filter_value", -10000);
  Expr penalty;
  if (mask != nullptr)
    penalty = where(unmasked_keys(*mask, key), 0, scalar(dtype, is_half(dtype) ? std::max(filter, lowest) : filter));
  if (node.integer("unidirectional", 0) != 0) {
    const Expr length = dim_of(query, 2);
    const Expr queries = along(count_up(length), 0, 2);
    // The last query sees every key, even where there are more keys than positions.
    const Expr is_hidden = both(less(queries + cached, count_up(dim_of(key, 2))), less(queries, length - 1));
    penalty = where(is_hidden, lowest, mask != nullptr ? penalty : scalar(dtype, 0));
  }
  const Expr scores = plus_any(plus_any(scores_of(node, query, key, dtype), bias), penalty);
  return join_heads(call(Op::MatMul, {softmax(scores), heads[2]}));
}

bool is_plain_mask(const Value* mask) { return mask == nullptr || (mask->rank() >= 1 && mask->rank() <= 3); }

Exprs expand_packed_attention(const Node& node) {
  const std::int64_t heads = node.integer("num_heads", 0);
  const std::int64_t total = fixed_size(node.input(1), 1).value_or(0);
  const Ints widths =
      node.integers("qkv_hidden_sizes") != nullptr ? *node.integers("qkv_hidden_sizes") : Ints(3, total / 3);
  const auto is_width = [&](std::int64_t width) { return width > 0 && width < total; };
  if (!is_head_count(heads) || widths.size() != 3 || !std::ranges::all_of(widths, is_width) ||
      !is_plain_mask(node.optional_input(3)) || node.integer("do_rotary", 0) != 0 ||
      node.integer("past_present_share_buffer", 0) != 0)
    return {};
  const Expr projected = plus_any(call(Op::MatMul, {node.input(0), node.input(1)}), node.optional_input(2));
  const Value* past = node.optional_input(4);
  Exprs parts;
  for (std::int64_t part = 0, start = 0; part < 3; start += widths[part++]) {
    const Expr fresh = split_heads(slice(projected, 2, start, start + widths[part]), heads);
    parts.push_back(past != nullptr && part > 0 ? concat({gather(past, part - 1), fresh}, 2) : fresh);
  }
  return {
      attend(node, parts, past != nullptr ? dim_of(past, 3) : Expr(0), node.optional_input(3), node.optional_input(5)),
      concat({unsqueeze(parts[1], {0}), unsqueeze(parts[2], {0})}, 0)};
}

Exprs expand_multi_head_attention(const Node& node) {
  const std::int64_t heads = node.integer("num_heads", 0);
  const Value* bias = node.optional_input(3);
  if (!is_head_count(heads) || node.input(0).rank() != 3 || node.optional_input(1) == nullptr ||
      node.optional_input(2) == nullptr || has_any_input(node, {8, 9}) || !is_plain_mask(node.optional_input(4)))
    return {};
  // Keys and values that are split into heads already take no bias.
  const bool is_split = node.input(1).rank() == 4;
  const Value* past_key = node.optional_input(6);
  if ((!is_split && node.input(1).rank() != 3) || (past_key != nullptr) != (node.optional_input(7) != nullptr) ||
      (is_split && past_key != nullptr))
    return {};
  const Expr width = dim_of(node.input(0), 2);
  Exprs parts;
  for (const size_t slot : {0, 1, 2}) {
    Expr part = node.input(slot);
    if (slot == 0 || !is_split) {
      if (bias != nullptr) part = part + gather(bias, count_up(dim_of(part, 2)) + width * slot);
      part = split_heads(part, heads);
    }
    parts.push_back(slot > 0 && past_key != nullptr ? concat({node.input(5 + slot), part}, 2) : part);
  }
  return {attend(node, parts, past_key != nullptr ? dim_of(past_key, 2) : Expr(0), node.optional_input(4),
                 node.optional_input(5)),
          parts[1], parts[2]};
}

// `positions` is [batch, position]. The tables have a column for each of the first `pairs` pairs of features.
Expr rotated(const Expr& x, const Expr& positions, const Value& cosines, const Value& sines, std::int64_t pairs,
             bool is_interleaved) {
  Ints columns;
  Ints partners;
  Ints signs;
  for (std::int64_t feature = 0; feature < 2 * pairs; ++feature) {
    const bool is_first = is_interleaved ? feature % 2 == 0 : feature < pairs;
    const std::int64_t distance = is_interleaved ? 1 : pairs;
    columns.push_back(is_interleaved ? feature / 2 : feature % pairs);
    partners.push_back(is_first ? feature + distance : feature - distance);
    signs.push_back(is_first ? -1 : 1);
  }
  const auto factors = [&](const Value& table) {
    return unsqueeze(gather(gather(table, positions), int_list(columns), 2), {1});
  };
  const Expr signed_sines = factors(sines) * stored(Tensor::from_ints(sines.dtype(), {2 * pairs}, signs));
  const Expr turned = slice(x, 3, 0, 2 * pairs) * factors(cosines) + gather(x, int_list(partners), 3) * signed_sines;
  return concat({turned, slice(x, 3, 2 * pairs, INT64_MAX)}, 3);
}

// 0 unless it is known and of a plausible size.
std::int64_t pair_count(const Value* cosines) {
  const std::int64_t pairs = cosines != nullptr && cosines->rank() == 2 ? fixed_size(*cosines, 1).value_or(0) : 0;
  return is_head_count(pairs) ? pairs : 0;
}

Exprs expand_rotary_embedding(const Node& node) {
  const Value& x = node.input(0);
  const Value& ids = node.input(1);
  const std::int64_t pairs = pair_count(&node.input(2));
  const std::int64_t turned = node.integer("rotary_embedding_dim", 0);
  const bool is_split = x.rank() == 4;
  if (pairs == 0 || (turned != 0 && turned != 2 * pairs) || !(is_split || x.rank() == 3) || !ids.rank() ||
      node.integer("is_packed_batching", 0) != 0 || node.real("scale", 1) != 1)
    return {};
  const std::int64_t heads = turned != 0 ? node.integer("num_heads", 0) : fixed_size(x, -1).value_or(0) / (2 * pairs);
  if (!is_split && !is_head_count(heads)) return {};
  const Expr split = is_split ? x : split_heads(x, heads);
  // A single number is the position of the first token.
  const Expr positions = ids.rank() == 2 ? ids : unsqueeze(count_up(dim_of(split, 2)) + ids, {0});
  const Expr result =
      rotated(split, positions, node.input(2), node.input(3), pairs, node.integer("interleaved", 0) != 0);
  return {is_split ? result : join_heads(result)};
}

// The cache after a step: for each sequence its `cached` old positions, then the fresh ones, then zeros.
Expr updated_cache(const Value* past, const Expr& fresh, const Expr& cached, const Expr& length, DType dtype) {
  const Expr old_length = past != nullptr ? dim_of(past, 2) : int_list({0});
  const Expr fresh_length = dim_of(fresh, 2);
  const Expr places = count_up(length);
  const Expr source = where(less(places, cached), places, old_length + smaller(places - cached, fresh_length));
  Exprs shape = dims_of(fresh, 0, 4);
  shape[2] = 1;
  Exprs parts{fresh, call(Op::Expand, {scalar(dtype, 0), sizes(shape)})};
  if (past != nullptr) parts.insert(parts.begin(), past);
  shape[2] = length;
  return call(Op::GatherElements, {concat(parts, 2), call(Op::Expand, {unsqueeze(source, {1, 3}), sizes(shape)})},
              {{"axis", 2}});
}

bool is_plain_group_query(const Node& node) {
  const std::int64_t heads = node.integer("num_heads", 0);
  const std::int64_t shared_heads = node.integer("kv_num_heads", 0);
  const bool rotates = node.integer("do_rotary", 0) != 0;
  const bool has_float_cache = node.optional_input(3) == nullptr || node.input(3).dtype() == node.input(0).dtype();
  return is_head_count(heads) && is_head_count(shared_heads) && heads % shared_heads == 0 && has_float_cache &&
         (node.optional_input(1) != nullptr) == (node.optional_input(2) != nullptr) &&
         !has_any_input(node, {9, 10, 12, 13, 14, 15, 16}) && node.integer("causal", 1) == 1 &&
         node.integer("local_window_size", -1) != 0 && node.integer("sliding_window_cache", 0) == 0 &&
         (!rotates || (pair_count(node.optional_input(7)) > 0 && node.optional_input(8) != nullptr));
}

Exprs expand_group_query_attention(const Node& node) {
  if (!is_plain_group_query(node)) return {};
  const DType dtype = node.input(0).dtype();
  const std::int64_t heads = node.integer("num_heads", 0);
  const std::int64_t shared_heads = node.integer("kv_num_heads", 0);
  Exprs parts;
  if (node.optional_input(1) != nullptr) {
    parts = {split_heads(node.input(0), heads), split_heads(node.input(1), shared_heads),
             split_heads(node.input(2), shared_heads)};
  } else {
    const Expr all = split_heads(node.input(0), heads + 2 * shared_heads);
    parts = {slice(all, 1, 0, heads), slice(all, 1, heads, heads + shared_heads),
             slice(all, 1, heads + shared_heads, INT64_MAX)};
  }

  // In a prompt, shorter sequences are padded on the right, and none has a past.
  const Expr fresh_length = dim_of(node.input(0), 1);
  const Expr longest = reshape(cast(node.input(6), DType::int64), {1});
  const Expr lengths = reshape(cast(node.input(5), DType::int64), {-1, 1}) + 1;
  const Expr cached = (lengths - fresh_length) * cast(!equal(longest, fresh_length), DType::int64);
  const Expr positions = cached + count_up(fresh_length);
  for (size_t slot = 0; slot < 2 && node.integer("do_rotary", 0) != 0; ++slot) {
    parts[slot] = rotated(parts[slot], positions, node.input(7), node.input(8), pair_count(&node.input(7)),
                          node.integer("rotary_interleaved", 0) != 0);
  }
  const Expr length = node.optional_input(3) != nullptr ? larger(longest, dim_of(node.input(3), 2)) : longest;
  const Expr keys = updated_cache(node.optional_input(3), parts[1], cached, length, dtype);
  const Expr values = updated_cache(node.optional_input(4), parts[2], cached, length, dtype);

  Ints owners = all_axes(heads);
  for (std::int64_t& owner : owners) owner /= heads / shared_heads;
  Expr scores = scores_of(node, parts[0], gather(keys, int_list(owners), 1), dtype);
  if (const float cap = node.real("softcap", 0); cap > 0) scores = call(Op::Tanh, {scores / cap}) * cap;
  const Expr places = count_up(length);
  Expr is_hidden = less(unsqueeze(smaller(positions, lengths - 1), {1, 3}), places);
  const std::int64_t window = std::min<std::int64_t>(node.integer("local_window_size", -1), INT32_MAX);
  if (window > 0) is_hidden = one_of(is_hidden, !less(unsqueeze(positions, {1, 3}) - window, places));
  scores = where(is_hidden, -INFINITY, scores);
  // A sink is one more score, whose share is thrown away.
  if (node.optional_input(11) != nullptr || node.integer("smooth_softmax", 0) == 1) {
    const Expr sink = node.optional_input(11) != nullptr ? along(node.input(11), 1, 4) : scalar(dtype, 0);
    const Expr column = call(Op::Expand, {sink, sizes({dim_of(scores, 0), heads, fresh_length, 1})});
    scores = slice(softmax(concat({scores, column}, 3)), 3, 0, -1);
  } else {
    scores = softmax(scores);
  }
  // The window of a padded query may hold no key at all.
  if (window > 0) scores = where(is_hidden, 0, scores);
  return {join_heads(call(Op::MatMul, {scores, gather(values, int_list(owners), 1)})), keys, values};
}

}  // namespace

Expansions attention_expansions() {
  return {
      {"com.microsoft.Attention", expand_packed_attention, Fidelity::rounding},
      {"com.microsoft.MultiHeadAttention", expand_multi_head_attention, Fidelity::rounding},
      {"com.microsoft.GroupQueryAttention", expand_group_query_attention, Fidelity::rounding},
      {"com.microsoft.RotaryEmbedding", expand_rotary_embedding, Fidelity::rounding},
  };
}

}  // namespace onnxsmith
