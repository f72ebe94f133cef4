#include "program/validate.h"

#include "program/sample.h"
#include "support/errors.h"

namespace headrace::testing {
namespace {

// Each test breaks one thing in the sample program.
class Validate : public ::testing::Test {
 protected:
  Function& main() { return program.functions.back(); }
  // Checks for the fault, and then mends the program.
  void expect_fault(const std::string& text) {
    EXPECT_THAT([&] { validate(program); }, fails_with("program-invalid", text));
    program = sample_program();
  }

  Program program = sample_program();
};

TEST_F(Validate, AcceptsTheSample) { EXPECT_NO_THROW(validate(program)); }

TEST_F(Validate, CatchesIndicesOutOfRange) {
  main().layers[1].inputs[0] = 99;
  expect_fault("in layer fc1 (/fc/Gemm), there is no value 99");
  main().outputs[0].value = -1;
  expect_fault("there is no value -1");
  main().values[kCache].index = 1;
  expect_fault("there is no variable 1");
}

TEST_F(Validate, CatchesValuesNotWrittenExactlyOnceBeforeTheirUse) {
  std::swap(main().layers[0], main().layers[1]);
  expect_fault("it reads value 1 before that is written");
  main().layers[0].outputs = {kImage};
  expect_fault("it overwrites value 0");
  main().values.emplace_back();
  expect_fault("a value is never written");
  main().inputs.push_back({"again", kImage});
  expect_fault("`again` is no input");
}

TEST_F(Validate, CatchesTypesThatDisagree) {
  program.constants[1] = Tensor::scalar(1.0F);
  expect_fault("a constant is not float32[2]");
  program.slots[0].type.dtype = DType::int32;
  expect_fault("a variable is not int64[]");
  program.states[0].type.shape.set(0, Dim::up_to(8));
  expect_fault("`cache` has no fixed shape");
  main().values[kFeatures].type.shape = {1, 2, 2, 1};
  expect_fault("it gives float32[1,2,2,2], not float32[1,2,2,1]");
  main().values[kCodes].type = Type::quantized({1, 2, 2, 3}, {Scaling::per_channel, 8, 0, {1}, {0}});
  expect_fault("it has 1 scales, not 3");
}

TEST_F(Validate, CatchesAWriteToAConstant) {
  program.constants.push_back(Tensor::zeros(DType::float32, program.states[0].type.shape));
  main().values[kCache].storage = Storage::constant;
  main().values[kCache].index = 2;
  expect_fault("it updates something that is no state");
}

TEST_F(Validate, CatchesBodiesThatRecurseOrDoNotBelong) {
  main().layers[0].bodies = {0};
  expect_fault("function 0 cannot be a body here");
  program.functions.emplace(program.functions.begin());
  main().layers[0].bodies = {0};
  expect_fault("it has 1 bodies");
}

TEST_F(Validate, CatchesPreprocessingThatDoesNotFit) {
  program.preprocessing->channels_last = false;
  expect_fault("the preprocessing does not fit an input of shape [1,2,2,3]");
}

TEST_F(Validate, CatchesAProgramWithNoEntryPoint) {
  main().name.clear();
  expect_fault("the program has no entry point");
}

}  // namespace
}  // namespace headrace::testing
