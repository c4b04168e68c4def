// SPDX-License-Identifier: MIT OR Apache-2.0
// Hardware that no emulator has, under the kernel's real cpufreq, powercap and perf frameworks.
// Each socket's package draws `watts`, plus `watts_per_ghz` for its first policy's maximum.
#include <linux/cpufreq.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/powercap.h>

#define SOCKETS 2
#define CPUS_PER_SOCKET 4
#define DRAM_WATTS 50

static bool table, with_perf;
static uint watts = 100, watts_per_ghz, range_joules = 262143, capped_cpu = -1;
module_param(table, bool, 0444);
module_param(with_perf, bool, 0444);
module_param(watts, uint, 0644);
module_param(watts_per_ghz, uint, 0644);
module_param(range_joules, uint, 0644);
// The policy of this CPU never goes above 1.5 GHz, as under a thermal limit.
module_param(capped_cpu, uint, 0644);

static struct cpufreq_frequency_table steps[] = {
    {.frequency = 1000000}, {.frequency = 1500000}, {.frequency = 2000000},
    {.frequency = 3000000, .flags = CPUFREQ_BOOST_FREQ}, {.frequency = CPUFREQ_TABLE_END},
};
static uint max_khz[NR_CPUS];

static int init_policy(struct cpufreq_policy *policy) {
    if (table) {
        // Siblings share a policy.
        cpumask_set_cpu(policy->cpu ^ 1, policy->cpus);
        policy->freq_table = steps;
    } else {
        policy->min = policy->cpuinfo.min_freq = 1000000;
        policy->max = policy->cpuinfo.max_freq = 3000000;
        policy->policy = CPUFREQ_POLICY_POWERSAVE;
    }
    return 0;
}

static int verify(struct cpufreq_policy_data *policy) {
    cpufreq_verify_within_limits(policy, 1000000, policy->cpu == capped_cpu ? 1500000 : policy->cpuinfo.max_freq);
    return 0;
}

static int set_policy(struct cpufreq_policy *policy) {
    max_khz[policy->cpu] = policy->max;
    return 0;
}

static int set_step(struct cpufreq_policy *policy, uint step) { return 0; }
static uint get_khz(uint cpu) { return max_khz[cpu] ?: 1000000; }
static ssize_t show_base_frequency(struct cpufreq_policy *policy, char *text) { return sysfs_emit(text, "2000000\n"); }
cpufreq_freq_attr_ro(base_frequency);

static struct freq_attr *range_files[] = {&base_frequency, NULL};
static struct freq_attr *table_files[] = {
    &cpufreq_freq_attr_scaling_available_freqs, &cpufreq_freq_attr_scaling_boost_freqs, NULL};
static struct cpufreq_driver clocks = {.name = "pretend", .init = init_policy, .verify = verify, .get = get_khz};

static struct meter {
    struct powercap_zone zone;
    int socket;
    bool is_dram;
    u64 nanojoules, since;
} meters[SOCKETS][2];
static DEFINE_RAW_SPINLOCK(meter_lock);

static u64 microjoules(struct meter *meter) {
    u64 now, total, khz = max_khz[meter->socket * CPUS_PER_SOCKET];
    ulong flags;
    raw_spin_lock_irqsave(&meter_lock, flags);
    now = ktime_get_ns();
    meter->nanojoules += (now - meter->since) * (meter->is_dram ? DRAM_WATTS : watts + watts_per_ghz * khz / 1000000);
    meter->since = now;
    total = meter->nanojoules / 1000;
    raw_spin_unlock_irqrestore(&meter_lock, flags);
    return total;
}

static int get_range(struct powercap_zone *zone, u64 *value) { return *value = range_joules * 1000000ull, 0; }
static int get_energy(struct powercap_zone *zone, u64 *value) {
    *value = microjoules(container_of(zone, struct meter, zone)) % (range_joules * 1000000ull);
    return 0;
}
static int get_limit(struct powercap_zone *zone, int id, u64 *value) { return *value = 150000000, 0; }
static int get_tdp(struct powercap_zone *zone, int id, u64 *value) { return *value = 165000000, 0; }
static int get_window(struct powercap_zone *zone, int id, u64 *value) { return *value = 1000000, 0; }
static int set_nothing(struct powercap_zone *zone, int id, u64 value) { return -EPERM; }
static const char *limit_name(struct powercap_zone *zone, int id) { return "long_term"; }

static int release(struct powercap_zone *zone) { return 0; }
static const struct powercap_zone_ops zone_ops = {
    .get_energy_uj = get_energy, .get_max_energy_range_uj = get_range, .release = release};
static const struct powercap_zone_constraint_ops limit_ops = {
    .get_power_limit_uw = get_limit, .set_power_limit_uw = set_nothing, .get_max_power_uw = get_tdp,
    .get_time_window_us = get_window, .set_time_window_us = set_nothing, .get_name = limit_name};
static struct powercap_control_type *rapl;

// Event 2 is a package and 3 its DRAM, in microjoules.
static u64 event_total(struct perf_event *event) {
    return microjoules(&meters[event->cpu / CPUS_PER_SOCKET][event->attr.config == 3]);
}
static int event_init(struct perf_event *event) {
    if (event->attr.type != event->pmu->type) return -ENOENT;
    return event->cpu < 0 ? -EINVAL : 0;
}
static void event_read(struct perf_event *event) {
    u64 total = event_total(event);
    local64_add(total - local64_xchg(&event->hw.prev_count, total), &event->count);
}
static void event_start(struct perf_event *event, int flags) { local64_set(&event->hw.prev_count, event_total(event)); }
static void event_stop(struct perf_event *event, int flags) { event_read(event); }
static int event_add(struct perf_event *event, int flags) { return event_start(event, flags), 0; }

#define FILES(...) ((struct attribute *[]){__VA_ARGS__, NULL})
#define TEXT(file, text) \
    &(struct perf_pmu_events_attr){.attr = {.attr = {.name = file, .mode = 0444}, .show = perf_event_sysfs_show}, .event_str = text}.attr.attr
static const struct attribute_group *pmu_files[] = {
    &(struct attribute_group){.attrs = FILES(TEXT("cpumask", "0,4"))},
    &(struct attribute_group){.name = "format", .attrs = FILES(TEXT("event", "config:0-7"))},
    &(struct attribute_group){.name = "events", .attrs = FILES(
        TEXT("energy-pkg", "event=0x02"), TEXT("energy-pkg.unit", "Joules"), TEXT("energy-pkg.scale", "1e-6"),
        TEXT("energy-ram", "event=0x03"), TEXT("energy-ram.unit", "Joules"), TEXT("energy-ram.scale", "1e-6"))},
    NULL};
static struct pmu pmu = {
    .module = THIS_MODULE, .task_ctx_nr = perf_invalid_context, .capabilities = PERF_PMU_CAP_NO_EXCLUDE,
    .attr_groups = pmu_files, .event_init = event_init, .add = event_add, .del = event_stop,
    .start = event_start, .stop = event_stop, .read = event_read};

static int __init load(void) {
    int socket, error;
    if (table) clocks.target_index = set_step; else clocks.setpolicy = set_policy;
    clocks.attr = table ? table_files : range_files;
    if ((error = cpufreq_register_driver(&clocks)) || (table && (error = cpufreq_enable_boost_support()))) return error;
    rapl = powercap_register_control_type(NULL, "intel-rapl", NULL);
    // Backwards, as a zone's number need not be its socket's.
    for (socket = SOCKETS - 1; socket >= 0; socket--) {
        struct meter *own = meters[socket];
        own[0] = own[1] = (struct meter){.socket = socket, .since = ktime_get_ns()};
        own[1].is_dram = true;
        powercap_register_zone(&own[0].zone, rapl, socket ? "package-1" : "package-0", NULL, &zone_ops, 1, &limit_ops);
        powercap_register_zone(&own[1].zone, rapl, "dram", &own[0].zone, &zone_ops, 0, &limit_ops);
    }
    return with_perf ? perf_pmu_register(&pmu, "power", -1) : 0;
}

static void __exit unload(void) {
    int socket;
    if (with_perf) perf_pmu_unregister(&pmu);
    for (socket = 0; socket < SOCKETS; socket++) {
        powercap_unregister_zone(rapl, &meters[socket][1].zone);
        powercap_unregister_zone(rapl, &meters[socket][0].zone);
    }
    powercap_unregister_control_type(rapl);
    cpufreq_unregister_driver(&clocks);
}

module_init(load);
module_exit(unload);
MODULE_LICENSE("Dual MIT/GPL");
