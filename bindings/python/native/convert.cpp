#include "convert.hpp"

#include <cstdint>

#include "nicsim/error.hpp"

namespace nicsim::python {
namespace {

constexpr int kDeepest = 32;
constexpr std::size_t kMostItems = std::size_t{1} << 23U;

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

class Converter {
 public:
  explicit Converter(const std::string& where) : where_(where) {}

  Value convert(nb::handle object, int depth) {
    // A list may hold itself, and a range may be vast.
    if (depth > kDeepest || ++items_ > kMostItems) refuse("the value is too large or too deep");
    if (object.is_none()) return {};
    if (PyBool_Check(object.ptr())) return object.is(Py_True);
    if (PyFloat_Check(object.ptr())) return PyFloat_AsDouble(object.ptr());
    if (PyLong_Check(object.ptr())) return integer(object);
    if (PyUnicode_Check(object.ptr())) return to_text(object);
    if (PyList_Check(object.ptr()) || PyTuple_Check(object.ptr()) || PyRange_Check(object.ptr())) {
      ValueList list;
      for (const nb::handle item : object) list.push_back(convert(item, depth + 1));
      return list;
    }
    if (nb::hasattr(object, "tolist")) return convert(object.attr("tolist")(), depth + 1);
    if (nb::hasattr(object, "__fspath__")) return convert(object.attr("__fspath__")(), depth + 1);
    refuse("cannot use a " + to_text(nb::type_name(object.type())) +
           ". Allowed: a number, text, true or false, or a list of those");
  }

 private:
  [[noreturn]] void refuse(const std::string& why) const {
    throw InputError(where_ + ": " + why + '.');
  }

  [[nodiscard]] std::int64_t integer(nb::handle object) const {
    int overflow = 0;
    const std::int64_t number = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
    if (overflow != 0) refuse("the number does not fit in 64 bits");
    return number;
  }

  const std::string& where_;
  std::size_t items_ = 0;
};

struct ToPython {
  nb::object operator()(std::monostate /*null*/) const { return nb::none(); }
  nb::object operator()(bool flag) const { return nb::bool_(flag); }
  nb::object operator()(std::int64_t number) const { return nb::int_(number); }
  nb::object operator()(double number) const { return nb::float_(number); }
  nb::object operator()(const std::string& text) const { return from_text(text); }
  nb::object operator()(const ValueList& items) const { return list_of(items, from_value); }
};

}  // namespace

std::string to_text(nb::handle text) {
  const auto bytes = nb::borrow<nb::bytes>(
      checked(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape")));
  return {bytes.c_str(), bytes.size()};
}

Value to_value(nb::handle object, const std::string& where) {
  return Converter(where).convert(object, 0);
}

nb::str from_text(std::string_view text) {
  return nb::borrow<nb::str>(checked(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "surrogateescape")));
}

nb::object from_value(const Value& value) {
  return std::visit(ToPython{}, static_cast<const Value::variant&>(value));
}

}  // namespace nicsim::python
