/* A loss with only two weights, so that it can be drawn whole. */
#ifndef LAB_VALLEY_H
#define LAB_VALLEY_H

#include "apps/lab/lab.h"

enum { VALLEY_STEPS = 20 };

/* Fits two weights to two inputs of unequal scale, with NORM_NONE or NORM_BATCH on those inputs. Notes the loss after
 * each step in the chart's line `norm`, and draws the loss's contours with SGD's path. */
void descend_valley(laboratory *lab, int chart, norm_kind norm);

#endif
