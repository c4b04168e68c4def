//! The variables that tell runtimes how many workers to start, and OpenMP where to put them.

use eaves_launch::Program;
use eaves_preload::protocol::{ENV_PLACES, ENV_VARIABLES};

use crate::warning::Warning;

/// The thread counts of the runtimes whose query of the affinity mask the preload cannot recognise.
/// OpenBLAS and MKL follow the first.
const POOL_SIZES: [&str; 5] =
    ["OMP_NUM_THREADS", "RAYON_NUM_THREADS", "GOMAXPROCS", "NUMBA_NUM_THREADS", "PYTHON_CPU_COUNT"];

/// Each of these would move OpenMP threads, or hide CPUs from the runtime.
const AFFINITY_VARIABLES: [&str; 5] =
    ["OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY", "KMP_HW_SUBSET", "KMP_PLACE_THREADS"];

pub struct Environment<'a> {
    program: &'a mut Program,
    /// The names of the variables that eaves has set.
    ours: Vec<&'static str>,
    pub warnings: Vec<Warning>,
}

impl<'a> Environment<'a> {
    /// Starts by removing the variables that an enclosing eaves has set.
    pub fn of(program: &'a mut Program) -> Self {
        let environment = Self { program, ours: Vec::new(), warnings: Vec::new() };
        for name in environment.get(ENV_VARIABLES).unwrap_or_default().split(',') {
            environment.program.remove_env(name);
        }
        environment
    }

    pub fn get(&self, name: &str) -> Option<String> {
        let value = self.program.env(name)?.to_string_lossy().trim().to_owned();
        (!value.is_empty()).then_some(value)
    }

    pub fn set(&mut self, name: &'static str, value: impl Into<String>) {
        self.program.set_env(name, value.into());
        self.ours.push(name);
        self.program.set_env(ENV_VARIABLES, self.ours.join(","));
    }

    pub fn size_pools(&mut self, workers: usize) {
        for name in POOL_SIZES {
            if self.get(name).is_none() {
                self.set(name, workers.to_string());
            }
        }
    }

    /// Makes OpenMP runtimes put thread `i` on `cpus[i]`. `enables_nesting` searches the program's
    /// file, and is called only if the answer matters.
    pub fn give_openmp_places(&mut self, cpus: &[u32], enables_nesting: impl FnOnce() -> bool) {
        let teams = self.get("OMP_NUM_THREADS").unwrap_or_default();
        let teams: Option<Vec<usize>> = teams.split(',').map(|n| n.trim().parse().ok()).collect();
        let nested_threads = (teams.filter(|teams| teams.len() > 1))
            .map(|teams| teams.into_iter().fold(1, usize::saturating_mul).max(1));
        let used = &cpus[..nested_threads.unwrap_or(usize::MAX).min(cpus.len())];
        let places: Vec<String> = used.iter().map(|cpu| format!("{{{cpu}}}")).collect();
        let places = places.join(",");
        self.remove_conflicting_variables(Some(&places));
        self.set(ENV_PLACES, &places);
        self.set("OMP_PLACES", places);

        let keeps_threads_apart = |policy: &str| {
            ["close", "spread"].iter().any(|ok| policy.trim().eq_ignore_ascii_case(ok))
        };
        let chosen = self.get("OMP_PROC_BIND");
        if chosen.as_ref().is_some_and(|policies| policies.split(',').all(keeps_threads_apart)) {
            return;
        }
        if let Some(value) = chosen.filter(|policy| !policy.eq_ignore_ascii_case("true")) {
            self.warnings.push(Warning::Overridden { name: "OMP_PROC_BIND", value });
        }
        // `spread` leaves each outer thread a share of the list for its own team. With two CPUs it
        // is the same as `close`.
        let is_nested = used.len() > 2
            && (nested_threads.is_some() || self.allows_nesting() || enables_nesting());
        self.set("OMP_PROC_BIND", if is_nested { "spread" } else { "close" });
    }

    /// Makes OpenMP runtimes leave their threads to the preload.
    pub fn disable_openmp_binding(&mut self) {
        self.remove_conflicting_variables(None);
        if let Some(value) = self.get("OMP_PROC_BIND").filter(|v| !v.eq_ignore_ascii_case("false"))
        {
            self.warnings.push(Warning::Overridden { name: "OMP_PROC_BIND", value });
        }
        self.program.remove_env("OMP_PROC_BIND");
        self.set("KMP_AFFINITY", "disabled");
    }

    fn allows_nesting(&self) -> bool {
        let levels =
            self.get("OMP_MAX_ACTIVE_LEVELS").and_then(|levels| levels.parse::<u32>().ok());
        levels > Some(1) || self.get("OMP_NESTED").is_some_and(|on| on.eq_ignore_ascii_case("true"))
    }

    fn remove_conflicting_variables(&mut self, places: Option<&str>) {
        for name in AFFINITY_VARIABLES {
            let Some(value) = self.get(name) else {
                self.program.remove_env(name);
                continue;
            };
            let only_reports =
                |word: &str| word.trim().ends_with("verbose") || word.trim().ends_with("warnings");
            if name == "KMP_AFFINITY" && value.to_lowercase().split(',').all(only_reports) {
                continue;
            }
            self.program.remove_env(name);
            if name != "OMP_PLACES" || Some(value.replace(' ', "").as_str()) != places {
                self.warnings.push(Warning::Overridden { name, value });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// OMP_PLACES, OMP_PROC_BIND and the number of warnings, for the CPUs 4,5,6,7,0,1.
    fn openmp(user: &[(&str, &str)], enables_nesting: bool) -> (String, String, usize) {
        let mut program = Program::find(&["true".into()]).unwrap();
        let inherited = ["OMP_NUM_THREADS", "OMP_PROC_BIND", "OMP_NESTED", "OMP_MAX_ACTIVE_LEVELS"];
        AFFINITY_VARIABLES.iter().chain(&inherited).for_each(|name| program.remove_env(name));
        user.iter().for_each(|(name, value)| program.set_env(name, value));
        let mut environment = Environment::of(&mut program);
        environment.give_openmp_places(&[4, 5, 6, 7, 0, 1], || enables_nesting);
        let get = |name| environment.get(name).unwrap();
        (get("OMP_PLACES"), get("OMP_PROC_BIND"), environment.warnings.len())
    }

    const ALL: &str = "{4},{5},{6},{7},{0},{1}";

    #[test]
    fn a_flat_team_fills_the_list_from_the_front() {
        assert_eq!(openmp(&[("OMP_NUM_THREADS", "3")], false), (ALL.into(), "close".into(), 0));
    }

    #[test]
    fn nested_teams_get_a_share_each() {
        let two_by_two = ("{4},{5},{6},{7}".into(), "spread".into(), 0);
        assert_eq!(openmp(&[("OMP_NUM_THREADS", "2, 2")], false), two_by_two);
        assert_eq!(openmp(&[("OMP_MAX_ACTIVE_LEVELS", "2")], false).1, "spread");
        assert_eq!(openmp(&[("OMP_NESTED", "TRUE")], false).1, "spread");
        assert_eq!(openmp(&[], true).1, "spread");
    }

    #[test]
    fn settings_that_agree_with_the_list_are_no_conflict() {
        let user = [("OMP_PLACES", ALL), ("OMP_PROC_BIND", "spread"), ("KMP_AFFINITY", "verbose")];
        assert_eq!(openmp(&user, false), (ALL.into(), "spread".into(), 0));
        let user = [("OMP_PLACES", "cores"), ("OMP_PROC_BIND", "primary")];
        assert_eq!(openmp(&user, false), (ALL.into(), "close".into(), 2));
    }
}
