#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cstdint>

// Of those that were compiled, and that this CPU can run.
template <class Body>
void on_every_vector_target(Body body) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    body();
  }
  hwy::SetSupportedTargetsForTest(0);
}
