#include "ops/norm/paper.h"
