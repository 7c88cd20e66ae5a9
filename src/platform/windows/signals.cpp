#include "platform/signals.h"

#include <csignal>

#include "platform/interruption.h"
#include "platform/windows/win32.h"

namespace onnxsmith {
namespace {

BOOL WINAPI on_console_event(DWORD /*event*/) {
  interrupt_self();
  // Once this returns, a console that is being closed ends the process, even inside an uninterrupted section.
  Sleep(INFINITE);
  return TRUE;
}

LONG WINAPI on_exception(EXCEPTION_POINTERS* exception) {
  if (exception->ExceptionRecord->ExceptionCode == EXCEPTION_IN_PAGE_ERROR) native::on_unreadable_input();
  return EXCEPTION_CONTINUE_SEARCH;
}

}  // namespace

void install_signal_handlers() {
  SetConsoleCtrlHandler(on_console_event, TRUE);
  AddVectoredExceptionHandler(0, on_exception);
}

void interrupt_self() { native::on_interrupt(SIGINT, true); }

void native::write_to_stderr(std::string_view message) {
  DWORD written = 0;
  WriteFile(GetStdHandle(STD_ERROR_HANDLE), message.data(), message.size(), &written, nullptr);
}

void native::end_by_interrupt(int /*number*/) { TerminateProcess(GetCurrentProcess(), STATUS_CONTROL_C_EXIT); }

}  // namespace onnxsmith
