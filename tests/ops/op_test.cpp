#include <set>

#include "ops/operands.h"

namespace headrace::testing {
namespace {

auto checking(const Op& op, const std::vector<Given>& inputs, const std::vector<Type>& outputs) {
  return [=] { check_types(op, Operands(operands_from(inputs)), outputs); };
}

TEST(Ops, HaveDistinctNamesForFiles) {
  const auto repeats = []<class... Ops>(const OneOf<Ops...>&) {
    return sizeof...(Ops) - std::set{Ops::kName...}.size();
  };
  EXPECT_EQ(repeats(Op{}), 0);
}

TEST(Ops, ThatOnlyPickElementsCountAsMovement) {
  EXPECT_EQ(op_role(Pool{Pooling::max}), Role::movement);
  EXPECT_EQ(op_role(Pool{Pooling::average}), Role::arithmetic);
  EXPECT_EQ(op_role(Resize{}), Role::movement);
  EXPECT_EQ(op_role(Resize{{{{2}, {1}}}}), Role::arithmetic);
  EXPECT_TRUE(moves_input(Concat{}, 3));
  EXPECT_FALSE(moves_input(Gather{}, 1));
}

TEST(Ops, EndWithTheActivationAfterTheAddend) {
  Op op = Conv{};
  EXPECT_EQ(final_activation(op, 3), &op.as<Conv>()->epilogue.activation);
  EXPECT_EQ(final_activation(op, 4), &op.as<Conv>()->epilogue.after_add);
  EXPECT_EQ(final_activation(Op{Softmax{}}, 1), nullptr);
}

TEST(CheckTypes, AdmitsAQuantizedOrWiderOutput) {
  EXPECT_NO_THROW(checking(Unary{}, {floats({4})}, {codes({4}, Scaling::per_channel, 16)})());
  EXPECT_NO_THROW(checking(Unary{}, {floats({4})}, {floats(Shape{1}.with(0, Dim::up_to(4)))})());
  EXPECT_THAT(checking(Unary{}, {floats({4})}, {floats(Shape{1}.with(0, Dim::up_to(3)))}),
              fails_with("shape", "it gives float32[4], not float32[<=3]"));
  EXPECT_THAT(checking(Unary{}, {floats({4})}, {}), fails_with("shape", "it has 0 outputs, not 1"));
}

TEST(CheckTypes, HoldsEachRoleToItsPrecisions) {
  EXPECT_THAT(checking(Cast{}, {codes({4})}, {floats({4})}), fails_with("shape", "it cannot take uint8[4]"));
  EXPECT_THAT(checking(Cast{}, {floats({4})}, {codes({4})}), fails_with("shape", "it cannot give uint8[4]"));
  EXPECT_THAT(checking(Concat{}, {codes({4}), codes({4}, Scaling::per_tensor, 16)}, {codes({8})}),
              fails_with("shape", "it cannot move uint16[4]"));
  EXPECT_THAT(checking(Unary{}, {floats({4})}, {codes({4}, Scaling::per_weight_row)}),
              fails_with("shape", "it cannot take or give int8[4] per_weight_row"));
}

// "kind macs".
std::string summary_of(const Op& op, const std::vector<Given>& inputs) {
  const std::vector<Operand> operands = operands_from(inputs);
  const Type output = infer(op, Operands(operands))[0];
  return cat(layer_kind(op, Operands(operands), output), " ", count_macs(op, Operands(operands), output));
}

TEST(Layers, HaveAKindAndACost) {
  const Type image = floats({1, 4, 4, 8});
  EXPECT_EQ(summary_of(Conv{}, {image, floats({5, 8, 3, 3}), floats({5})}), "conv 1440");
  EXPECT_EQ(summary_of(Conv{.groups = 8}, {image, floats({8, 1, 3, 3}), floats({8})}), "dw 288");
  EXPECT_EQ(summary_of(Dense{}, {image, floats({5, 8}), floats({5})}), "fc 640");
  EXPECT_EQ(summary_of(MatMul{true}, {image, image}), "matmul 512");
  EXPECT_EQ(summary_of(Binary{}, {image, image}), "ew_add 0");
  EXPECT_EQ(summary_of(Reduce{Reduction::mean, 1, 3}, {image}), "avgpool 0");
  EXPECT_EQ(summary_of(Unary{}, {codes({4})}), "dequantize 0");
}

TEST(AttributeText, ShowsWhatDiffersFromTheDefaults) {
  EXPECT_EQ(attribute_text(Conv{}), "");
  EXPECT_EQ(attribute_text(Conv{.groups = 4, .epilogue = {Activation::relu()}}),
            "groups=4 epilogue={activation=relu}");
  EXPECT_EQ(attribute_text(Binary{}), "function=add");
  EXPECT_EQ(attribute_text(Reshape{std::vector<int64_t>(9, 1)}), "sizes=[1,1,1,1,1,1,1,1,...]");
}

}  // namespace
}  // namespace headrace::testing
