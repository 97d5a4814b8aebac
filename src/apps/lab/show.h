/* An experiment's results as sentences, plots and tables. */
#ifndef LAB_SHOW_H
#define LAB_SHOW_H

#include "apps/lab/lab.h"

/* Adds paragraphs on the data, the network, the scoring and the seeds. */
void show_setting(bt_page *page, const laboratory *lab, int repeats);

/* Adds the verdicts, and below them the method and the plots. With `as_files`, each plot is also saved by itself. */
void show_results(bt_page *page, const laboratory *lab, bool as_files);

/* Writes the experiment's own folder, with the runs from `first_run` on. With `print`, prints its tables too. */
int save_experiment(const laboratory *lab, int64_t first_run, const char *folder, bool print);

#endif
