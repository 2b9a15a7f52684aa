#include "python/raising.h"

#include <mlx/transforms.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstdio>
#include <thread>
#include <utility>

#include "plan/message.h"

namespace tcopy {
namespace {

namespace nb = nanobind;
namespace mx = mlx::core;

unsigned long main_thread_id;
nb::handle make_error_type;
thread_local bool is_checking = false;
// The main thread's, and never destroyed.
auto& claimed = *new std::vector<std::shared_ptr<GpuWatch>>;

std::optional<std::string> take_earlier() {
  Mailbox& mailbox = *Mailbox::of_this_thread();
  const std::optional<Error> mail = mailbox.has_mail() ? mailbox.take() : std::nullopt;
  if (!mail) {
    return std::nullopt;
  }
  return text("[mlx_tcopy] This error belongs to an earlier copy: ", mail->message,
              " Call mlx_tcopy.check(result) to raise such errors where they arise.");
}

// Python calls this when the main thread is back from C.
int raise_claimed(void*) {
  Mailbox found;
  for (const auto& watch : std::exchange(claimed, {})) {
    if (auto error = watch->release()) {
      found.post(std::move(*error));
    }
  }
  const std::optional<Error> all = found.take();
  if (all) {
    PyErr_SetString(
        all->kind == Error::kOutOfBounds ? PyExc_IndexError : PyExc_ValueError,
        all->message.c_str());
  }
  return all ? -1 : 0;
}

// Polls, so that Ctrl-C gets through.
void wait_until(const std::function<bool()>& is_done) {
  using namespace std::chrono;
  const auto start = steady_clock::now();
  while (!is_done()) {
    if (PyErr_CheckSignals() != 0) {
      throw nb::python_error();
    }
    const auto pause = std::min<nanoseconds>((steady_clock::now() - start) / 16, 2ms);
    // No guard: Python ends a daemon thread by unwinding from where this returns.
    PyThreadState* state = PyEval_SaveThread();
    pause < 20us ? std::this_thread::yield() : std::this_thread::sleep_for(pause);
    PyEval_RestoreThread(state);
  }
}

// Copies that are scheduled in the meantime are not waited for.
void wait_for(const Mailbox& mailbox) {
  wait_until([&, count = mailbox.opened()] { return mailbox.has_closed(count); });
}

// Evaluates the arrays, waits for this thread's copies and throws its mail.
void check(const std::vector<mx::array>& arrays) {
  const bool is_traced = std::ranges::any_of(arrays, &mx::array::is_tracer);
  Mailbox& mailbox = *Mailbox::of_this_thread();
  // Mail that is here already, or that comes now, is ours to raise as it is.
  if (!arrays.empty()) {
    nb::gil_scoped_release unlocked;
    is_checking = true;
    const std::unique_ptr<bool, void (*)(bool*)> reset(
        &is_checking, [](bool* flag) { *flag = false; });
    is_traced ? mx::eval(arrays) : mx::async_eval(arrays);
  }
  wait_until([&] { return std::ranges::all_of(arrays, &mx::array::is_available); });
  wait_for(mailbox);
  if (auto error = mailbox.take()) {
    raise(*error);
  }
}

// Waits for all threads' copies. If there is mail, the process will exit with 1.
std::vector<std::string> take_all_mail() {
  std::vector<std::string> messages;
  for (const auto& mailbox : Mailbox::all()) {
    wait_for(*mailbox);
    if (auto error = mailbox->take()) {
      messages.push_back(error->message);
    }
  }
  if (!messages.empty()) {
    Py_AtExit([] {
      std::fflush(nullptr);
      std::_Exit(EXIT_FAILURE);
    });
  }
  return messages;
}

}  // namespace

void raise_earlier() {
  if (auto message = take_earlier()) {
    throw std::runtime_error(*message);
  }
}

void raise_on_return(const std::shared_ptr<GpuWatch>& watch) {
  if (is_checking) {
    return;
  }
  if (auto message = take_earlier()) {
    nb::gil_scoped_acquire gil;
    PyThreadState_SetAsyncExc(PyThread_get_thread_ident(),
                              make_error_type(message->c_str()).ptr());
  }
  if (watch && PyThread_get_thread_ident() == main_thread_id &&
      (!claimed.empty() || Py_AddPendingCall(raise_claimed, nullptr) == 0)) {
    claimed.push_back(watch);
    watch->claim();
  }
}

void bind_errors(nb::module_& m) {
  m.def("check", check);
  m.def("take_all_mail", take_all_mail);
  m.def("start_raising", [](unsigned long main_thread, nb::callable error_type) {
    main_thread_id = main_thread;
    make_error_type = error_type.release();
  });
}

}  // namespace tcopy
