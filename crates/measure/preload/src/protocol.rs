//! The variables and the shared memory through which eaves and the preloads communicate. The
//! build script passes these constants to the C compiler, so both sides always agree.
//!
//! The shared memory is called the journal. It is an array of 64-bit words: the header, the pid
//! that has claimed each CPU, a record for each thread, and room for copies of `numa_maps`.

macro_rules! shared {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $value:expr;)*) => {
        $($(#[$doc])* pub const $name: $type = $value;)*

        /// The constants as `NAME=VALUE`, for the C compiler.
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
    /// The value that eaves gave `OMP_PLACES`.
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
    /// The room for copies of `numa_maps`, which is 0 without an audit.
    HEADER_PAGE_WORDS: usize = 3;
    /// How many records have been asked for, which may be more than there is room for.
    HEADER_RECORDS: usize = 4;
    HEADER_PAGES_USED: usize = 5;
    /// Nonzero once an OpenMP team has started under variables that eaves did not set.
    HEADER_FOREIGN_PLACES: usize = 6;
    /// Nonzero once a process has started with just one CPU of a longer list.
    HEADER_INHERITED_ONE_CPU: usize = 7;
    /// Nonzero once a thread has passed a mask that the program chose on to a child.
    HEADER_PASSED_OWN_MASK: usize = 8;
    HEADER_WORDS: usize = 9;

    /// The state is written last, so that the other fields are complete when it changes.
    RECORD_STATE: usize = 0;
    RECORD_PID: usize = 1;
    RECORD_TID: usize = 2;
    RECORD_CREATOR: usize = 3;
    RECORD_ROLE: usize = 4;
    RECORD_MOVED: usize = 5;
    RECORD_CPU_NS: usize = 6;
    /// This field and the next two hold their value plus 1, or 0 for none.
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

    /// The pid is written last, so that the text is complete when it is set.
    PAGES_PID: usize = 0;
    PAGES_BYTES: usize = 1;
    PAGES_TEXT: usize = 2;

    /// The preload that has the table of heap blocks, and that table's symbol.
    ALLOCATIONS_LIBRARY: &str = "libeaves-allocations.so";
    BLOCK_TABLE: &str = "eaves_allocations";
    BLOCK_SLOTS: usize = 4096;
    MIN_BLOCK_BYTES: usize = 8192;
    /// The address in a slot whose other fields are being written.
    BLOCK_CLAIMED: u64 = 1;
    /// A block's origin has its caller's registers, and a copy of the top of the stack.
    ORIGIN_RETURN: usize = 0;
    ORIGIN_STACK: usize = 1;
    ORIGIN_FRAME: usize = 2;
    ORIGIN_LENGTH: usize = 3;
    ORIGIN_COPY: usize = 4;
    ORIGIN_WORDS: usize = 128;
}
