#pragma once

#include "dfc/layouts/patterns.h"
#include "dfc/rules/rule.h"

namespace headrace::layouts {

// Idioms with a report of their own, whose repairs leave reshapes and transposes for the rules below.
Rule traced_unfold_rule();
Rule conv1d_rule();
Rule flattened_dense_rule();
Rule channels_last_block_rule();
Rule head_norm_rule();
Rule head_arithmetic_rule();
Rule channel_attention_rule();

// The chains that no idiom accounts for, nor one of `others`, so that one cause is reported once.
std::vector<Chain> plain_chains(const Survey& survey, const std::vector<Rule>& others = {});

Rule roundabout_layout_rule();
Rule zero_in_reshape_rule();

Rule channels_last_input_rule();
Rule edge_layout_rule();
Rule flattened_row_rule();

// What remains has no repair.
Rule batched_concat_rule();
Rule batched_windows_rule();
Rule unknown_layout_rule();
Rule high_rank_rule();

}  // namespace headrace::layouts
