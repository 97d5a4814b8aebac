#include "apps/lab/folders.h"

#include "apps/common/out_folder.h"
#include "apps/lab/lab.h"

/* Writes "folder/name" into PATH_MAX bytes. The length of --out has been checked. */
static const char *inside(char *path, const char *folder, const char *name) {
    snprintf(path, PATH_MAX, "%.*s/%s", PATH_MAX - 64, folder, name);
    return path;
}

static bool holds(const char *folder, const char *name) {
    char path[PATH_MAX];
    return path_exists(inside(path, folder, name));
}

/* The index links to the experiments' folders, so they move along with it. A folder of such a name that holds no
 * results stays. */
static int move_index_and_experiments(const char *folder) {
    const char *names[1 + EXPERIMENT_COUNT + 1] = {"index.html"};
    int count = 1;
    for (int i = 0; i < EXPERIMENT_COUNT; i++) {
        char subfolder[PATH_MAX];
        if (holds(inside(subfolder, folder, experiments[i]->name), "summary.json"))
            names[count++] = experiments[i]->name;
    }
    return move_earlier_run(folder, names);
}

/* Locks those experiments' folders that are there, so that none is moved from under a run that is using it. */
static int claim_existing_subfolders(const char *folder) {
    int status = 0;
    for (int i = 0; !status && i < EXPERIMENT_COUNT; i++) {
        char subfolder[PATH_MAX];
        if (path_exists(inside(subfolder, folder, experiments[i]->name))) status = claim_folder(subfolder);
    }
    return status;
}

int take_folder_for_one(const char *folder) {
    int status = claim_folder(folder);
    if (status) return status;
    bool left_by_all =
        holds(folder, "index.html") && holds(folder, "summary.json") && holds(folder, experiments[0]->name);
    if (!left_by_all) return move_earlier_run(folder, NULL);
    status = claim_existing_subfolders(folder);
    return status ? status : move_index_and_experiments(folder);
}

int take_folder_for_all(const char *folder) {
    int status = claim_folder(folder);
    if (!status) status = claim_existing_subfolders(folder);
    if (!status) status = move_index_and_experiments(folder);
    for (int i = 0; !status && i < EXPERIMENT_COUNT; i++) {
        char subfolder[PATH_MAX];
        bool claimed = path_exists(inside(subfolder, folder, experiments[i]->name));
        status = claimed ? move_earlier_run(subfolder, NULL) : claim_folder(subfolder);
    }
    return status;
}
