#pragma once

#include <any>
#include <array>
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

namespace headrace {

// A value of one of many types; by default, of the first. It does the work of std::variant, which with dozens
// of alternatives takes the compiler seconds in every file that copies one.
template <class... Alternatives>
class OneOf {
  using First = std::tuple_element_t<0, std::tuple<Alternatives...>>;

 public:
  OneOf() : OneOf(First{}) {}
  template <class T>
    requires(std::is_same_v<T, Alternatives> || ...)
  OneOf(T value) : held_(std::move(value)), index_(index_of<T>()) {}  // NOLINT(google-explicit-constructor)

  size_t index() const { return index_; }
  template <class T>
  bool is() const {
    return index_ == index_of<T>();
  }
  // Null if it holds another type.
  template <class T>
  const T* as() const {
    return is<T>() ? std::any_cast<T>(&held_) : nullptr;
  }
  template <class T>
  T* as() {
    return is<T>() ? std::any_cast<T>(&held_) : nullptr;
  }

  // Calls `visitor` with what it holds. Every call must return the same type.
  template <class Visitor>
  decltype(auto) visit(Visitor visitor) const {
    static constexpr std::array kCalls = {&call<Alternatives, Visitor>...};
    return kCalls[index_](*this, visitor);
  }

  bool operator==(const OneOf& other) const {
    return index_ == other.index_ && visit([&]<class T>(const T& held) { return held == *other.as<T>(); });
  }

 private:
  template <class T>
  static consteval size_t index_of() {
    size_t index = 0;
    static_assert((std::is_same_v<T, Alternatives> || ...));
    (void)((std::is_same_v<T, Alternatives> || (++index, false)) || ...);
    return index;
  }

  template <class T, class Visitor>
  static decltype(auto) call(const OneOf& self, Visitor& visitor) {
    return visitor(*self.as<T>());
  }

  std::any held_;
  size_t index_;
};

}  // namespace headrace
