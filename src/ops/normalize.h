#include "ops/norm/norm.h"
