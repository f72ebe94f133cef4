#include "ops/activation.h"

#include "support/errors.h"

namespace headrace::testing {
namespace {

TEST(Activation, ChainsTermsInOrder) {
  const Activation chain =
      Activation::of(Math::affine, 2, 1).then(Activation::of(Math::exp).then(Math::elu, 3));
  EXPECT_EQ(to_string(chain), "affine(2,1)>exp>elu(3)");
  EXPECT_EQ(chain.terms[2].a, 2);
  EXPECT_TRUE(chain.then(Activation{}) == chain);
  EXPECT_EQ(to_string(Activation{}), "none");
  EXPECT_EQ(to_string(Activation::relu()), "relu");
}

TEST(Activation, RecognisesSiluEitherWayRound) {
  EXPECT_TRUE(Activation::combine(Math::multiply, {}, Activation::of(Math::sigmoid)).is(Math::silu));
  EXPECT_TRUE(Activation::combine(Math::multiply, Activation::of(Math::sigmoid), {}).is(Math::silu));
  EXPECT_EQ(to_string(Activation::combine(Math::add, {}, Activation::of(Math::sigmoid))), "sigmoid>add");
}

TEST(Activation, ComputesASharedTermOnce) {
  const Activation shared = Activation::of(Math::exp);
  const Activation ratio = Activation::combine(Math::divide, shared, shared.then(Math::affine, 1, 1));
  EXPECT_EQ(to_string(ratio), "exp>affine(1,1)>divide");
  EXPECT_EQ(ratio.terms[2].a, 1);
  EXPECT_EQ(ratio.terms[2].b, 2);
}

TEST(Activation, IsReproducibleWithoutLibraryMath) {
  EXPECT_TRUE(Activation::of(Math::erf).is_reproducible());
  EXPECT_FALSE(Activation::of(Math::erf).then(Math::atan).is_reproducible());
}

TEST(Activation, RefusesALongOrCircularFormula) {
  EXPECT_THAT([] { Activation{std::vector<Term>(17)}.check(); }, fails_with("shape", "has 17 terms"));
  EXPECT_THAT([] { (Activation{{{.a = 1}}}).check(); },
              fails_with("shape", "term 0 of its activation reads a later one"));
}

}  // namespace
}  // namespace headrace::testing
