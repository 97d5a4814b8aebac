/* Taking the folders for the results, before any training. Both calls fail if a folder cannot be written or another run
 * is using it. They move an earlier run aside. */
#ifndef LAB_FOLDERS_H
#define LAB_FOLDERS_H

int take_folder_for_one(const char *folder);

/* With a subfolder for each experiment. */
int take_folder_for_all(const char *folder);

#endif
