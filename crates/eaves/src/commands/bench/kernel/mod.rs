//! `eaves bench KERNEL`: turns its options into a request, and writes the result.

mod chart;
mod list;
mod listing;
mod report;
mod text;
mod words;

use std::path::PathBuf;

use eaves_bench::throughput::{Effort, Tuning};
use eaves_bench::{Budget, Host, Indices, WorkgroupText};
use eaves_result::{Isa, Precision};
use eaves_run::bench::kernel::{self, CodeRequest, Listing, Mode, Plan, Request};
use eaves_text::{ValueError, units};

use super::progress::with_progress;
use super::study::{RangeArgs, StudyArgs};

#[derive(clap::Args)]
#[group(id = "kernel_options")]
pub struct Args {
    /// A name from `eaves list kernels`, a file, or statements such as 'a[i] = b[i] + c[i] * d[i]'
    #[arg(required = true)]
    kernel: Option<String>,
    /// DOMAIN:SIZE[:THREADS[:CHUNK:STRIDE]][-ARRAY:DOMAIN[:OFFSET],…]; several run at once
    #[arg(short, short_alias = 'W', long = "workgroup", value_name = "GROUP", conflicts_with_all = ["cpus", "size"])]
    workgroups: Vec<WorkgroupText>,
    /// One thread on each of these CPUs [default: the first CPU; with --scale, all]
    #[arg(short = 'C', long, value_name = "EXPR")]
    cpus: Option<String>,
    /// The working set of all arrays and threads together [default: one size in each level; with --scale, memory]
    #[arg(long, value_parser = units::parse_bytes)]
    size: Option<u64>,
    /// Run exactly this many iterations in each thread, whatever the size
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..1 << 40), conflicts_with_all = ["size", "sweep"])]
    length: Option<u64>,
    /// Ask for transparent huge pages
    #[arg(long, visible_alias = "huge-pages")]
    huge: bool,
    /// The order of the indices in k[i]
    #[arg(long, value_enum, default_value = "random", ignore_case = true)]
    indices: IndexOrder,
    /// Run exactly this many passes of the untuned loop, so that the work is known
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..), conflicts_with = "time")]
    passes: Option<u64>,
    #[command(flatten)]
    code: CodeArgs,
    /// Measure throughput against the size of the working set
    #[arg(long, help_heading = "Studies")]
    sweep: bool,
    /// Measure throughput against the number of threads
    #[arg(long, help_heading = "Studies")]
    scale: bool,
    /// How threads share the work; each mode in a list gets its own curve
    #[arg(
        long,
        value_enum,
        value_delimiter = ',',
        default_value = "split",
        ignore_case = true,
        help_heading = "Studies"
    )]
    mode: Vec<ModeArg>,
    #[command(flatten, next_help_heading = "Studies")]
    range: RangeArgs,
    #[command(flatten)]
    study: StudyArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Code")]
struct CodeArgs {
    /// scalar, scalar-fma, sse, sse-fma, avx, avx2, avx512, neon or sve [default: the widest]
    #[arg(long)]
    isa: Option<Isa>,
    /// double or single
    #[arg(long, default_value = "double")]
    precision: Precision,
    /// Use non-temporal stores
    #[arg(long)]
    nt: bool,
    /// Set one of the kernel's constants or scalars
    #[arg(short = 'D', long = "define", value_name = "NAME=VALUE", value_parser = define)]
    defines: Vec<(String, f64)>,
    /// Do not tune the loop: use no prefetches and no other variants
    #[arg(long)]
    plain: bool,
    /// The unroll factor, in vectors per trip of the loop [default: the fastest]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    unroll: Option<u16>,
    /// Split each array into this many concurrent streams [default: the fastest]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=12))]
    split: Option<u16>,
    /// The software prefetch distance in bytes, or 0 for none [default: the fastest]
    #[arg(long, value_name = "BYTES", value_parser = clap::value_parser!(u32).range(0..=1 << 20))]
    prefetch: Option<u32>,
    /// Whether to use the ISA's FMA instructions [default: the fastest]
    #[arg(long, value_name = "yes|no", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    fma: Option<bool>,
    /// Whether to offset the arrays within a page, to avoid 4K aliasing [default: the fastest]
    #[arg(long, value_name = "yes|no", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    stagger: Option<bool>,
    /// Show the assembly code that was timed; with no size or study, only show the code, for any ISA
    #[arg(long)]
    asm: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum IndexOrder {
    Random,
    Ascending,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ModeArg {
    /// The threads divide the working set, and never wait for each other
    Split,
    /// The threads divide it, with a barrier after each pass, like an OpenMP loop
    Shared,
    /// Each thread has a working set of the given size
    Copies,
}

fn define(text: &str) -> Result<(String, f64), ValueError> {
    let pair = text
        .split_once('=')
        .and_then(|(name, value)| Some((name.trim().to_lowercase(), value.trim().parse().ok()?)));
    pair.filter(|(_, value): &(_, f64)| value.is_finite())
        .ok_or_else(|| ValueError::new("expected a name and a number, as in stride=4"))
}

impl Args {
    fn request(&self) -> Request {
        let code = &self.code;
        let mode = |mode: &ModeArg| match mode {
            ModeArg::Split => Mode::Split,
            ModeArg::Shared => Mode::Shared,
            ModeArg::Copies => Mode::Copies,
        };
        let budget = self.study.budget().unwrap_or(Budget::DEFAULT);
        Request {
            code: CodeRequest {
                kernel: self.kernel.clone().unwrap_or_default(),
                defines: code.defines.clone(),
                isa: code.isa,
                precision: code.precision,
                non_temporal: code.nt,
                tuning: Tuning {
                    unroll: code.unroll.map(usize::from),
                    split: code.split.map(usize::from),
                    prefetch_bytes: code.prefetch.map(|bytes| bytes as usize),
                    fused: code.fma,
                    staggered: code.stagger,
                },
                plain: code.plain,
            },
            workgroups: self.workgroups.clone(),
            cpus: self.cpus.clone(),
            bytes: self.size,
            iterations: self.length.map(|length| length as usize),
            huge_pages: self.huge,
            indices: match self.indices {
                IndexOrder::Random => Indices::Random,
                IndexOrder::Ascending => Indices::Ascending,
            },
            effort: self.passes.map_or(Effort::Timed(budget), Effort::Passes),
            sweep: self.sweep,
            range: self.range.range(),
            scale: self.scale,
            modes: self.mode.iter().map(mode).collect(),
            with_asm: code.asm,
        }
    }
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let host = Host::with_affinity(eaves_pin::cpus_given_to_this_process())?;
    let request = args.request();
    let kernel = kernel::load(&request.code, &host)?;
    let file = args.kernel.as_ref().map(PathBuf::from).filter(|path| path.is_file());
    if request.with_asm && !request.names_a_working_set() {
        let outputs = args.study.open_beside(file)?;
        return outputs.write(&Listing::new(&kernel, &request.code, &host)?);
    }
    let plan = Plan::new(&request, kernel, &host)?;
    let outputs = args.study.open_beside(file)?;
    outputs.write(&with_progress(|progress| plan.measure(progress))?)
}
