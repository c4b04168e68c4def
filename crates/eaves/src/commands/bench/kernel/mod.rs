//! `eaves bench KERNEL`: its options, and the run of its points.

pub mod list;
mod listing;
mod plan;
mod report;
mod text;

use std::path::PathBuf;
use std::sync::Arc;

use eaves_bench::{BenchError, Host, WorkgroupText};
use eaves_kernel::{Kernel, Library, Settings};
use eaves_result::{Isa, Precision};
use eaves_text::units;

use super::study::{RangeArgs, StudyArgs};
use crate::UsageError;
use crate::render::progress_bar;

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
    /// The working set of all arrays and threads [default: one in each level; with --scale, memory]
    #[arg(long, value_parser = units::parse_bytes)]
    size: Option<u64>,
    /// Exactly this many iterations for each thread, whatever the size
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..1 << 40), conflicts_with_all = ["size", "sweep"])]
    length: Option<u64>,
    /// Ask for transparent huge pages
    #[arg(long, visible_alias = "huge-pages")]
    huge: bool,
    /// The order of the indices in k[i]
    #[arg(long, value_enum, default_value = "random", ignore_case = true)]
    indices: IndexOrder,
    /// Run exactly this many passes of the plain loop, so that the work is known
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..), conflicts_with = "time")]
    passes: Option<u64>,
    #[command(flatten)]
    code: CodeArgs,
    /// Throughput against the working set's size
    #[arg(long, help_heading = "Studies")]
    sweep: bool,
    /// Throughput against the number of threads
    #[arg(long, help_heading = "Studies")]
    scale: bool,
    /// How threads work together; with several, a curve for each
    #[arg(
        long,
        value_enum,
        value_delimiter = ',',
        default_value = "split",
        ignore_case = true,
        help_heading = "Studies"
    )]
    mode: Vec<Mode>,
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
    /// Do not try prefetches and other ways to write the loop
    #[arg(long)]
    plain: bool,
    /// Vectors in one trip of the loop [default: the fastest]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    unroll: Option<u16>,
    /// Walk this many parts of the arrays side by side [default: the fastest]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=12))]
    split: Option<u16>,
    /// Prefetch this many bytes ahead, or 0 for not at all [default: the fastest]
    #[arg(long, value_name = "BYTES", value_parser = clap::value_parser!(u32).range(0..=1 << 20))]
    prefetch: Option<u32>,
    /// Whether to use the ISA's FMA instructions [default: the fastest]
    #[arg(long, value_name = "yes|no", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    fma: Option<bool>,
    /// Whether each array starts at another place within 4 KiB [default: the fastest]
    #[arg(long, value_name = "yes|no", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    stagger: Option<bool>,
    /// Show the loop that was timed; with no size or study, only show the loop, for any ISA
    #[arg(long)]
    asm: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum IndexOrder {
    Random,
    Ascending,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    /// They divide the working set, and never wait for each other
    Split,
    /// They divide it, with a barrier after each pass, like an OpenMP loop
    Shared,
    /// Each has a working set of the given size
    Copies,
}

impl Mode {
    fn name(self) -> &'static str {
        ["split", "shared", "copies"][self as usize]
    }
}

fn define(text: &str) -> Result<(String, f64), String> {
    let pair = text
        .split_once('=')
        .and_then(|(name, value)| Some((name.trim().to_lowercase(), value.trim().parse().ok()?)));
    pair.filter(|(_, value): &(_, f64)| value.is_finite())
        .ok_or("expected a name and a number, as in stride=4".into())
}

fn load(typed: &str, code: &CodeArgs, host: &Host) -> anyhow::Result<Arc<Kernel>> {
    let settings = Settings { defines: code.defines.clone(), ..host.settings(code.precision) };
    let mut kernel = Library::with_users().load(typed, &settings).map_err(BenchError::from)?;
    let source = kernel.source.to_lowercase();
    let is_used = |name: &str| {
        source
            .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .any(|word| word == name)
    };
    match code.defines.iter().find(|(name, _)| name == "i" || !is_used(name)) {
        Some((name, _)) => Err(UsageError(format!(
            "the kernel has no constant or scalar '{name}' for -D: {}",
            kernel.source
        ))
        .into()),
        None => {
            kernel.source.extend(
                code.defines.iter().map(|(name, value)| format!("  # with -D {name}={value}")),
            );
            Ok(Arc::new(kernel))
        }
    }
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let host = Host::on(eaves_pin::cpus_given_to_this_process())?;
    let kernel = load(args.kernel.as_deref().unwrap_or_default(), &args.code, &host)?;
    let file = args.kernel.as_ref().map(PathBuf::from).filter(|path| path.is_file());
    let has_work = !args.workgroups.is_empty()
        || args.size.is_some()
        || args.length.is_some()
        || args.sweep
        || args.scale;
    if args.code.asm && !has_work {
        return args
            .study
            .open_beside(file)?
            .write(&listing::Listing::new(&kernel, &args.code, &host)?);
    }
    let planned = plan::points(&args, &kernel, &host)?;
    // The largest first, so that a refusal is about the size that was typed.
    planned.iter().rev().try_for_each(|(_, request)| request.validate(&host))?;
    let outputs = args.study.open_beside(file)?;

    let bar = progress_bar(&kernel.name, planned.len());
    let mut points = Vec::new();
    for (mode, request) in &planned {
        points.push((*mode, request.measure(&host)?));
        bar.inc(1);
    }
    drop(bar);
    outputs.write(&report::Throughput::new(&args, &kernel, &host, points))
}
