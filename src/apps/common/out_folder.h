/* The folder that --out names. One program writes there at a time, and an earlier run's files are kept. */
#ifndef COMMON_OUT_FOLDER_H
#define COMMON_OUT_FOLDER_H

/* Makes the folder, checks that it can be written, and locks it until the program ends. Call it once for a folder. */
int claim_folder(const char *folder);

/* Moves what an earlier run has left in a claimed folder into FOLDER/earlier-N, and says so on standard error: models,
 * checkpoints, the report, its pictures and its numbers. `more_names` adds the files and folders that only this program
 * writes, up to a NULL; it may be NULL. All else stays. Call it once the input has been checked, so that a typing
 * mistake moves nothing. */
int move_earlier_run(const char *folder, const char *const *more_names);

/* For a program that writes only report.html and its pictures. Claims the folder, and refuses a report.html that Baton
 * did not write, unless --force is given (see replace.h). The report of a training run is moved aside. */
int claim_folder_for_page(const char *folder);

/* Likewise refuses an SVG file that Baton did not write, if its name matches one of a shell's patterns, up to a NULL.
 */
int check_pictures_replaceable(const char *folder, const char *const *patterns);

#endif
