//! What eaves and the preload library agree on. The build script hands these to the C compiler, so
//! each eaves has a library of its own layout.
//!
//! The journal is an array of 64-bit words: the header, a claim per CPU, a record per thread, and
//! room for copies of `numa_maps`.

macro_rules! shared {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $value:expr;)*) => {
        $($(#[$doc])* pub const $name: $type = $value;)*

        #[allow(dead_code, reason = "the build script calls it")]
        pub fn definitions() -> Vec<String> {
            vec![$(format!("{}={:?}", stringify!($name), $name)),*]
        }
    };
}

shared! {
    ENV_CPUS: &str = "EAVES_PIN_CPUS";
    ENV_HELPERS: &str = "EAVES_PIN_HELPERS";
    ENV_SKIP: &str = "EAVES_PIN_SKIP";
    ENV_FLOAT_MAIN: &str = "EAVES_PIN_FLOAT_MAIN";
    /// What eaves set `OMP_PLACES` to.
    ENV_PLACES: &str = "EAVES_PIN_PLACES";
    /// The pid of eaves, whose child is the first process.
    ENV_PARENT: &str = "EAVES_PIN_PARENT";
    /// The variables that eaves set, so that nothing within the run takes them for the user's.
    ENV_VARIABLES: &str = "EAVES_PIN_VARIABLES";
    ENV_JOURNAL: &str = "EAVES_PIN_JOURNAL";
    /// A random number that the journal must start with.
    ENV_RUN: &str = "EAVES_PIN_RUN";

    HEADER_RUN: usize = 0;
    HEADER_MASK_WORDS: usize = 1;
    HEADER_CAPACITY: usize = 2;
    /// Not 0 only under an audit.
    HEADER_PAGE_WORDS: usize = 3;
    /// How many records have been asked for, which may be more than there is room for.
    HEADER_RECORDS: usize = 4;
    HEADER_PAGES_USED: usize = 5;
    /// Not 0 once a team has started under OpenMP variables that are not ours.
    HEADER_RIVAL_PLACES: usize = 6;
    /// Not 0 once a process has started with just one CPU of a longer list.
    HEADER_CUT_TO_ONE: usize = 7;
    /// Not 0 once a thread has passed a mask of the program's own choice on to a child.
    HEADER_PASSED_OWN_MASK: usize = 8;
    HEADER_WORDS: usize = 9;

    /// Written last, so that the other fields are whole when it changes.
    RECORD_STATE: usize = 0;
    RECORD_PID: usize = 1;
    RECORD_TID: usize = 2;
    RECORD_CREATOR: usize = 3;
    RECORD_ROLE: usize = 4;
    RECORD_MOVED: usize = 5;
    RECORD_CPU_NS: usize = 6;
    /// This and the next two hold their value plus 1, or 0 for none.
    RECORD_WAIT_NS: usize = 7;
    RECORD_ASSIGNED: usize = 8;
    RECORD_LAST_CPU: usize = 9;
    /// The program asked for the thread's mask, was told its one CPU, and did not count it.
    RECORD_SAW_ONE_CPU: usize = 10;
    RECORD_STARTER: usize = 11;
    RECORD_NAME: usize = 17;
    RECORD_MASK: usize = 19;

    STATE_OPEN: u64 = 1;
    STATE_CLOSED: u64 = 2;

    ROLE_MAIN: u64 = 1;
    ROLE_WORKER: u64 = 2;
    ROLE_OPENMP: u64 = 3;
    ROLE_HELPER: u64 = 4;
    ROLE_SKIPPED: u64 = 5;

    /// Written last.
    PAGES_PID: usize = 0;
    PAGES_BYTES: usize = 1;
    PAGES_TEXT: usize = 2;
}
