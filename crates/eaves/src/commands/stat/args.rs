//! The command line of `eaves stat`: the program, what to count, and where the results go.

use std::ffi::OsString;

use eaves_options::StatArgs;

use crate::output::OutputArgs;

#[derive(clap::Args)]
#[command(
    override_usage = "eaves stat [OPTIONS] -- <CMD>...\n       eaves stat [OPTIONS] <-S <TIME>|--per-cpu|--pid <PID>|--cgroup <DIR>>",
    after_help = "The status is the program's: 128 + n after signal n, 127 if it is not found, and 126 if it\n\
        cannot be run. It is 125 if eaves fails.\n\n\
        Examples:\n  eaves stat -C 0-1 -g FLOPS_DP -m -- ./app\n  eaves stat -g FLOPS_DP -t 100ms --plot -- ./app\n  eaves stat -g CPI -e L2_RQSTS:MISS -S 10s"
)]
pub struct Args {
    /// The program and its arguments
    #[arg(required_unless_present_any = ["duration", "watched"], conflicts_with = "duration", trailing_var_arg = true, value_name = "CMD")]
    pub command: Vec<OsString>,
    #[command(flatten)]
    pub counting: StatArgs,
    #[command(flatten)]
    pub timeline: TimelineArgs,
    #[command(flatten)]
    pub output: OutputArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Timeline")]
pub struct TimelineArgs {
    /// Draw the intervals as a live plot: of these figures, or of the first rate
    #[arg(long, value_name = "FIGURE", num_args = 0..=1, require_equals = true, value_delimiter = ',', requires = "period", conflicts_with_all = ["json", "csv"])]
    pub plot: Option<Vec<String>>,
}
