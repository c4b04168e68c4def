/* Wraps libpfm4's listing and encoding of events in plain C types. It is not thread-safe. */
#include <perfmon/pfmlib.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

/* This replaces getenv inside libpfm4, so that it detects no model, encodes events for every model,
 * and ignores the user's LIBPFM_* variables. */
char *catalogue_setting(const char *name)
{
    if (!strcmp(name, "LIBPFM_FORCE_PMU"))
        return "(none)";
    return strcmp(name, "LIBPFM_ENCODE_INACTIVE") ? NULL : "1";
}

/* `mask` and its description are null for the event itself. */
typedef void visitor(void *context, const char *event, const char *description, const char *mask,
                     const char *mask_description);

static void visit_event(int index, visitor *visit, void *context)
{
    pfm_event_info_t event = {.size = sizeof event};
    if (pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
        return;
    visit(context, event.name, event.desc, NULL, NULL);
    for (int number = 0; number < event.nattrs; number++) {
        pfm_event_attr_info_t mask = {.size = sizeof mask};
        if (pfm_get_event_attr_info(index, number, PFM_OS_NONE, &mask) == PFM_SUCCESS && mask.type == PFM_ATTR_UMASK)
            visit(context, event.name, event.desc, mask.name, mask.desc);
    }
}

EXPORTED void catalogue_list(const char *model, visitor *visit, void *context)
{
    pfm_initialize();
    for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t pmu = {.size = sizeof pmu};
        if (pfm_get_pmu_info(id, &pmu) != PFM_SUCCESS || strcmp(pmu.name, model))
            continue;
        for (int index = pmu.first_event; index != -1; index = pfm_get_event_next(index))
            visit_event(index, visit, context);
    }
}

/* Writes the event's register values to `codes`. Returns null, or what is wrong with the event. */
EXPORTED const char *catalogue_encode(const char *event, uint64_t *codes, int room, int *is_unknown)
{
    pfm_initialize();
    pfm_pmu_encode_arg_t encoding = {.size = sizeof encoding, .codes = codes, .count = room};
    int status = pfm_get_os_event_encoding(event, PFM_PLM3, PFM_OS_NONE, &encoding);
    *is_unknown = status == PFM_ERR_NOTFOUND;
    return status == PFM_SUCCESS ? NULL : pfm_strerror(status);
}
