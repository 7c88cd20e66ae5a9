// Linked into every sanitized program.

// Protobuf and Abseil are not instrumented, so their headers' annotations of containers go unanswered. Memory that
// cannot be had must be an ordinary failure, and the program has its own handler for a mapped file that shrinks.
extern "C" const char* __asan_default_options() {
  return "detect_container_overflow=0:allow_user_poisoning=0:allocator_may_return_null=1:handle_sigbus=0:"
         "allow_addr2line=1:exitcode=99";
}

extern "C" const char* __ubsan_default_options() { return "print_stacktrace=1:allow_addr2line=1:exitcode=99"; }
