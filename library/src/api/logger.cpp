#include "api/guard.h"

using namespace weftlt;
using api::guarded;

weftLtStatus_t weftLtLoggerSetLevel(int level) {
  return guarded(__func__, [&] { logging::setLevel(level); });
}

weftLtStatus_t weftLtLoggerSetMask(int mask) {
  return guarded(__func__, [&] { logging::setMask(mask); });
}

weftLtStatus_t weftLtLoggerSetCallback(weftLtLoggerCallback_t callback) {
  return guarded(__func__, [&] { logging::setCallback(callback); });
}

weftLtStatus_t weftLtLoggerSetFile(FILE* file) {
  return guarded(__func__, [&] { logging::setFile(file); });
}

weftLtStatus_t weftLtLoggerOpenFile(const char* logFile) {
  return guarded(__func__, [&] { logging::openFile(&api::nonNull(logFile, "logFile")); });
}

weftLtStatus_t weftLtLoggerForceDisable() {
  return guarded(__func__, [] { logging::disableForGood(); });
}
