/* A folder of pictures: a subfolder for each class, with or without folders for the splits above them. */
#include "data/pictures/folders.h"

#include "base/error.h"
#include "base/memory.h"
#include "data/content.h"
#include "data/readers.h"
#include "io/decode.h"

#include <stdlib.h>
#include <string.h>

enum { DEEPEST = 16 };

/* The folders that splits may lie in. Of the last two, the first that has classes is the test split. */
enum { TRAIN, TEST, VALIDATION, ROLES };

static int role_of(const char *name) {
    if (bt_is_one_of(name, BT_WORDS("train", "training"))) return TRAIN;
    if (bt_is_one_of(name, BT_WORDS("test", "testing"))) return TEST;
    return bt_is_one_of(name, BT_WORDS("val", "valid", "validation")) ? VALIDATION : ROLES;
}

typedef struct {
    const char *names[ROLES + 1]; /* of the subfolders; the last is one without a role */
    bool has_splits;              /* false if the subfolders are classes, one of which may well be "train" */
    bool has_classes[ROLES];
} layout;

/* Whether it holds folders, and pictures only inside those if `strictly`. */
static int look_for_classes(const bt_folder *parent, const char *name, bool strictly, bool *holds) {
    if (!name) return 0;
    bt_folder folder;
    int status = bt_list_folder(parent->path, name, &folder);
    *holds = folder.folders.count;
    for (int64_t i = 0; *holds && strictly && i < folder.files.count; i++)
        *holds = !bt_is_picture_name(folder.files.items[i]);
    bt_folder_free(&folder);
    return status;
}

static int find_layout(const bt_folder *root, layout *found) {
    *found = (layout){0};
    for (int64_t i = 0; i < root->folders.count; i++)
        found->names[role_of(root->folders.items[i])] = root->folders.items[i];
    int status = 0;
    for (int role = TRAIN; !status && role < ROLES; role++)
        status = look_for_classes(root, found->names[role], role == TRAIN, &found->has_classes[role]);
    found->has_splits = root->folders.count && (!found->names[ROLES] || found->has_classes[TRAIN]);
    return status;
}

static int picture_splits(const bt_folder *root) {
    layout found;
    if (find_layout(root, &found)) return -1;
    if (!found.has_splits || !(found.has_classes[TEST] || found.has_classes[VALIDATION])) return BT_TRAIN_SPLIT;
    return BT_TEST_SPLIT | (found.names[TRAIN] ? BT_TRAIN_SPLIT : 0);
}

bool bt_is_picture_name(const char *name) {
    return bt_is_one_of(bt_extension(name), BT_WORDS("jpg", "jpeg", "jpe", "jfif", "png", "bmp", "gif", "webp", "heic",
                                                     "heif", "avif", "tif", "tiff", "pgm", "ppm", "jxl"));
}

/* A file counts if its name or its content says that it is a picture. */
static int add_files(const bt_folder *folder, bt_names *files) {
    for (int64_t i = 0; i < folder->files.count; i++) {
        char *path = bt_join_path(folder->path, folder->files.items[i]);
        bt_content content = BT_JPEG;
        if (path && !bt_is_picture_name(path) && bt_sniff_file(path, &content))
            return free(path), (int)baton_error_code();
        if (!bt_is_picture(content)) free(path);
        else if (bt_names_take(files, path)) return BATON_ERROR_MEMORY;
    }
    return 0;
}

static int add_tree(const char *parent, const char *name, int depth, bt_names *files) {
    if (depth > DEEPEST)
        return baton_fail(BATON_ERROR_FORMAT, "%s: folders nest more than %d deep; does a link lead in a circle?",
                          parent, DEEPEST);
    bt_folder folder;
    int status = bt_list_folder(parent, name, &folder);
    if (!status) status = add_files(&folder, files);
    for (int64_t i = 0; !status && i < folder.folders.count; i++)
        status = add_tree(folder.path, folder.folders.items[i], depth + 1, files);
    bt_folder_free(&folder);
    return status;
}

/* Labels the files from `first` on with the class `name`. */
static int label_files(bt_examples *examples, int64_t first, const char *name) {
    char *text = bt_decode((const uint8_t *)name, (int64_t)strlen(name));
    int64_t label = text ? bt_names_intern(&examples->classes, text) : -1;
    free(text);
    if (label < 0 || bt_resize_array(&examples->labels, examples->files.count, sizeof(int32_t)))
        return baton_error_code();
    for (int64_t i = first; i < examples->files.count; i++) examples->labels[i] = (int32_t)label;
    return 0;
}

/* A subfolder without pictures is no class. */
static int add_classes(const bt_folder *folder, bt_examples *examples) {
    int64_t before = examples->files.count;
    int status = add_files(folder, &examples->files);
    if (!status && examples->files.count > before)
        return baton_fail(BATON_ERROR_FORMAT, "%s: this picture has no class; expected a subfolder for each class",
                          examples->files.items[before]);
    for (int64_t i = 0; !status && i < folder->folders.count; i++) {
        int64_t first = examples->files.count;
        status = add_tree(folder->path, folder->folders.items[i], 1, &examples->files);
        if (!status && examples->files.count > first) status = label_files(examples, first, folder->folders.items[i]);
    }
    return status;
}

static int add_split(const bt_folder *root, const char *name, bool unlabeled, bt_examples *examples) {
    if (unlabeled) return add_tree(root->path, name, 0, &examples->files);
    bt_folder folder;
    int status = bt_list_folder(root->path, name, &folder);
    if (!status) status = add_classes(&folder, examples);
    bt_folder_free(&folder);
    return status;
}

static int fail_on_no_pictures(const bt_folder *folder) {
    for (int64_t i = 0; i < folder->files.count; i++) {
        const char *name = folder->files.items[i];
        if (bt_is_one_of(bt_extension(name), BT_WORDS("gz", "tgz", "tar", "zip")))
            return baton_fail(BATON_ERROR_FORMAT, "%s: found no data but the archive %s; unpack it first", folder->path,
                              name);
        if (bt_is_one_of(bt_extension(name), BT_WORDS("csv", "tsv")))
            return baton_fail(BATON_ERROR_FORMAT, "%s: this is a folder; for a table, give the file itself, such as %s",
                              folder->path, name);
    }
    return baton_fail(BATON_ERROR_FORMAT, "%s: found no IDX files, CIFAR files or pictures", folder->path);
}

/* The training pictures fix the class numbers and the default shape, also where only the test split is read. */
static int read_test_split(const bt_folder *root, const layout *found, const baton_dataset_options *options,
                           bt_examples *examples) {
    const char *const *names = found->names;
    bool model_knows = options->like && options->like->input.rank && options->like->classes.count;
    int status = names[TRAIN] && !model_knows ? add_split(root, names[TRAIN], options->unlabeled, examples) : 0;
    bt_names training = examples->files;
    examples->files = (bt_names){0};
    if (!status)
        status = add_split(root, names[found->has_classes[TEST] ? TEST : VALIDATION], options->unlabeled, examples);
    if (!status && !examples->files.count)
        status = baton_fail(BATON_ERROR_FORMAT, "%s: found no pictures in the test split", root->path);
    if (!status) status = bt_decode_files(examples, training.count ? &training : &examples->files, options);
    bt_names_free(&training);
    return status;
}

static int read_pictures(const bt_folder *root, int splits, const baton_dataset_options *options,
                         bt_examples *examples) {
    layout found;
    if (find_layout(root, &found)) return baton_error_code();
    if (splits == BT_TEST_SPLIT) return read_test_split(root, &found, options, examples);
    int status = add_split(root, found.has_splits ? found.names[TRAIN] : NULL, options->unlabeled, examples);
    int64_t training_count = examples->files.count;
    for (int role = TEST; !status && splits & BT_TEST_SPLIT && role < ROLES; role++)
        if (found.has_classes[role]) status = add_split(root, found.names[role], options->unlabeled, examples);
    if (status) return status;
    if (!training_count) return fail_on_no_pictures(root);
    return bt_decode_files(examples, &(bt_names){examples->files.items, training_count}, options);
}

const bt_folder_format bt_pictures_format = {picture_splits, read_pictures};
