/* The diagnosis with which a program that trains ends. */
#include "apps/common/training.h"

#include "report/diagnosis.h"
#include "report/scale.h"

#include <inttypes.h>

enum { EXAMPLES = 2000 }; /* as in the study of error rates in docs/normalization.md */

static void add_verdict(bt_text *text, const baton_diagnosis *diagnosis) {
    char examples[BT_LABEL_SIZE];
    if (diagnosis->count) bt_text_printf(text, "%" PRId64, diagnosis->count);
    else bt_text_add(text, "no");
    bt_text_printf(text, " finding%s on %s test example%s.", diagnosis->count == 1 ? "" : "s",
                   bt_with_commas(diagnosis->examples, examples), diagnosis->examples == 1 ? "" : "s");
}

static void show_one(bt_page *page, const bt_run *run, const baton_layer *net, const baton_dataset *test) {
    baton_diagnosis diagnosis;
    bt_text text = {0};
    bt_text_printf(&text, "Diagnosis with %s: ", run->name);
    if (!baton_diagnose(net, test, &(baton_diagnose_options){.examples = EXAMPLES}, &diagnosis))
        add_verdict(&text, &diagnosis);
    else bt_text_printf(&text, "not possible (%s).", baton_error());
    if (!text.status) bt_page_text(page, "%s", text.bytes);
    bt_page_findings(page, &diagnosis);

    bt_text_add(&text, "\n");
    bt_add_findings(&text, &diagnosis);
    if (!text.status) printf("\n%s", text.bytes);
    bt_page_check(page, text.status);
    bt_text_free(&text);
    baton_diagnosis_free(&diagnosis);
}

void show_findings(bt_page *page, const bt_run *runs, baton_layer *const *nets, int count, const baton_dataset *test) {
    for (int i = 0, shown = 0; i < count; i++) {
        if (runs[i].history.ending == BATON_FIT_DIVERGED) continue;
        if (!shown++) bt_page_heading(page, "Findings");
        show_one(page, &runs[i], nets[i], test);
    }
}
