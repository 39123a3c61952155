#pragma once

#include <memory>
#include <weftlt/weftlt.hpp>

namespace weftlt::python {

/// An expression of the library.
class Program {
 public:
  Program() {
    weftLtExpr_t made = nullptr;
    check(weftLtExprCreate(&made));
    expression_.reset(made, weftLtExprDestroy);
  }

  weftLtExpr_t get() const { return expression_.get(); }

  template <class... Arguments>
  weftLtNode_t add(auto function, Arguments... arguments) {
    weftLtNode_t node = 0;
    check(function(get(), arguments..., &node));
    return node;
  }

 private:
  std::shared_ptr<weftLtExpression> expression_;
};

}  // namespace weftlt::python
