// For code that makes or serves calls.
#pragma once

#include <google/protobuf/map_field.h>
#include <google/protobuf/message.h>
#include <grpcpp/grpcpp.h>

#include "cmake/precompiled/common.h"
