//! Converts Kerncraft's YAML machine files into eaves's own form.

mod yaml;

use eaves_result::{Level, OpenEnum, Precision};
use eaves_text::{Mistake, ValueError, units};

use self::yaml::{Node, YamlError};
use crate::file::{Bandwidth, Cache, Instruction, MachineFile, Peak, Target, Topology};
use crate::names::{IsaName, Kernel, Mix, Operation};
use crate::transfer::{Rate, Transfer};

/// Whether a text has one of the top-level keys that mark a Kerncraft file.
pub(crate) fn is_its_format(text: &str) -> bool {
    text.lines().any(|line| {
        ["kerncraft version", "memory hierarchy"]
            .iter()
            .any(|key| line.to_lowercase().starts_with(key))
    })
}

pub(crate) fn parse(file: &str, text: &str) -> Result<MachineFile, Mistake> {
    yaml::parse(text).and_then(|root| machine(file, &root)).map_err(|error| {
        let offset =
            text.split_inclusive('\n').take(error.line.saturating_sub(1)).map(str::len).sum();
        Mistake::new(file, text, offset, error.to_string())
    })
}

fn number(text: &str) -> Result<f64, ValueError> {
    let valid = text
        .trim_end_matches([' ', 'B'])
        .parse()
        .ok()
        .filter(|number| *number == 0.0 || (1e-6..=1e6).contains(number));
    valid.ok_or(ValueError::new("expected a number from 0 to a million"))
}

fn count(parent: &Node, key: &str) -> Result<u32, YamlError> {
    parent.require(key)?.read(|text| {
        let whole = Some(number(text)?).filter(|count| *count >= 1.0 && count.fract() == 0.0);
        whole.map(|count| count as u32).ok_or(ValueError::new("expected a whole number, 1 or more"))
    })
}

/// Returns `None` if the key is left out.
fn flag(parent: &Node, key: &str) -> Result<Option<bool>, YamlError> {
    let read = |text: &str| match text.to_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true),
        "false" | "no" | "off" => Ok(false),
        _ => Err(ValueError::new("expected true or false")),
    };
    parent.get(key).map(|value| value.read(read)).transpose()
}

fn machine(file: &str, root: &Node) -> Result<MachineFile, YamlError> {
    let sockets = count(root, "sockets")?;
    let in_all_sockets = |count: u32| count.saturating_mul(sockets).min(1 << 20);
    let or_one = |key| root.get(key).map_or(Ok(1), |_| count(root, key));
    let topology = Topology {
        sockets,
        numa_nodes: in_all_sockets(or_one("NUMA domains per socket")?),
        cores: in_all_sockets(count(root, "cores per socket")?),
        threads_per_core: or_one("threads per core")?,
    };
    let hierarchy = root.require("memory hierarchy")?;
    let split = hierarchy.items.split_last().filter(|(_, caches)| (1..=9).contains(&caches.len()));
    let (_, cache_nodes) =
        split.ok_or_else(|| hierarchy.error("expected a list of 1 to 9 caches, and memory"))?;
    let mut caches = Vec::new();
    let mut is_victim = false;
    for (node, level) in cache_nodes.iter().zip(1..) {
        caches.push(cache(node, level, is_victim)?);
        is_victim = node.require("cache per group")?.get("victims_to").is_some();
    }
    let mut machine = MachineFile {
        schema: None,
        name: root
            .get("model name")
            .or(root.get("model type"))
            .map_or(file, |name| &name.text)
            .to_owned(),
        origin: "a machine file of Kerncraft".into(),
        notes: Vec::new(),
        clock_hertz: root.require("clock")?.read(|text| units::parse(text, "Hz"))?,
        topology,
        caches,
        peaks: Vec::new(),
        instructions: Vec::new(),
        bandwidths: Vec::new(),
        latencies: Vec::new(),
        transfers: Vec::new(),
        pipeline: None,
        target: target(root),
        power: None,
    };
    let transfers =
        machine.levels().zip(&hierarchy.items).map(|(level, node)| transfer(level, node));
    machine.transfers = transfers.collect::<Result<_, _>>()?;
    machine.bandwidths = bandwidths(&machine, root)?;
    add_arithmetic(&mut machine, root);
    Ok(machine)
}

fn cache(node: &Node, level: u32, victim: bool) -> Result<Cache, YamlError> {
    let shape = node.require("cache per group")?;
    let (ways, line_bytes) = (count(shape, "ways")?, u64::from(count(shape, "cl_size")?));
    if !line_bytes.is_power_of_two() {
        return Err(shape.error("cl_size must be a power of two"));
    }
    Ok(Cache {
        level,
        bytes: u64::from(count(shape, "sets")?) * u64::from(ways) * line_bytes,
        measured_bytes: None,
        line_bytes,
        ways: Some(ways),
        cores: count(node, "cores per group")?,
        // For a victim cache, Kerncraft's key says only that a miss does not fill it.
        write_allocate: flag(shape, "write_allocate")?.filter(|_| !victim),
        victim: Some(victim),
    })
}

fn transfer(level: Level, node: &Node) -> Result<Transfer, YamlError> {
    let plain = Transfer {
        overlaps: flag(node, "transfers overlap")?.unwrap_or(false),
        ..Transfer::new(level)
    };
    if level == Level::Cache(1) {
        return Ok(plain);
    }
    let upstream = node.require("upstream throughput")?;
    let [rate, duplex] = &upstream.items[..] else {
        return Err(upstream.error("expected a rate and a kind, such as [32 B/cy, half-duplex]"));
    };
    let is_measured = level == Level::Memory && rate.text.contains("memory bandwidth");
    let penalty = |kind| {
        node.get(&format!("penalty cycles per cacheline {kind}"))
            .map_or(Ok(0.0), |it| it.read(number))
    };
    Ok(Transfer {
        rate: Some(if is_measured { Rate::Saturated } else { rate.read(str::parse)? }),
        load_cycles: penalty("load")?,
        store_cycles: penalty("store")?,
        duplex: duplex.read(|text| match text {
            "full-duplex" => Ok(true),
            "half-duplex" => Ok(false),
            _ => Err(ValueError::new("expected half-duplex or full-duplex")),
        })?,
        ..plain
    })
}

fn target(root: &Node) -> Option<Target> {
    let flags = &root.get("in-core model")?.get("LLVM-MCA")?.text;
    let cpu = flags.split_whitespace().find_map(|flag| flag.strip_prefix("-mcpu="))?;
    Some(Target { architecture: root.get("isa")?.text.parse().ok()?, cpu: cpu.to_owned() })
}

/// Reads the bandwidths that were measured with one thread per core.
fn bandwidths(machine: &MachineFile, root: &Node) -> Result<Vec<Bandwidth>, YamlError> {
    let mut rows = Vec::new();
    for level in machine.levels() {
        let series =
            || root.get("benchmarks")?.get("measurements")?.get(&level.to_string())?.get("1");
        let Some(series) = series() else { continue };
        let counts = series.require("cores");
        for (kernel, rates) in series.require("results")?.entries() {
            let Some(kernel) = OpenEnum::<Kernel>::new(kernel).known() else { continue };
            let lines = kernel.lines();
            let traffic_ratio = (lines.loaded + lines.written) / lines.counted;
            for (cores, rate) in counts.clone()?.items.iter().zip(&rates.items) {
                let (cores, rate) =
                    (cores.read(number)? as u32, rate.read(|text| units::parse(text, "B/s"))?);
                rows.extend((1..=machine.topology.cores).contains(&cores).then(|| {
                    Bandwidth {
                        level,
                        kernel: kernel.into(),
                        cores,
                        bytes: None,
                        bytes_per_second: rate,
                        traffic_bytes_per_second: (traffic_ratio > 1.0 && level != Level::Cache(1))
                            .then_some(rate * traffic_ratio),
                    }
                }));
            }
        }
    }
    Ok(rows)
}

/// Adds the peaks and instruction throughputs. Kerncraft gives elements per cycle and no vector width,
/// so each row has one lane.
fn add_arithmetic(machine: &mut MachineFile, root: &Node) {
    for (precision, key) in [(Precision::Double, "DP"), (Precision::Single, "SP")] {
        let flops = |kind| {
            number(&root.get("FLOPs per cycle")?.get(key)?.get(kind)?.text)
                .ok()
                .filter(|&it| it > 0.0)
        };
        let in_l1 = |kernel: Kernel| {
            let row = machine.bandwidths.iter().find(|row| {
                row.level == Level::Cache(1) && row.kernel == kernel && row.cores == 1
            })?;
            Some(row.bytes_per_second / machine.clock_hertz / precision.bytes() as f64)
        };
        // Some files count an FMA as one and some as two, but their totals agree.
        let fma = flops("FMA").and(flops("total")).map(|total| total / 2.0);
        let store = in_l1(Kernel::Update).map(|both| both / 2.0);
        let rates = [
            (Operation::Add, flops("ADD")),
            (Operation::Mul, flops("MUL")),
            (Operation::Fma, fma),
            (Operation::Load, in_l1(Kernel::Load)),
            (Operation::Store, store),
        ];
        machine.instructions.extend(rates.into_iter().filter_map(|(operation, per_cycle)| {
            Some(Instruction {
                operation: operation.into(),
                isa: IsaName::Any,
                precision,
                lanes: 1,
                per_cycle: per_cycle?,
                latency_cycles: None,
            })
        }));
        machine.peaks.extend(flops("total").map(|total| Peak {
            isa: IsaName::Any,
            precision,
            mix: if fma.is_some() { Mix::Fma } else { Mix::MulAdd }.into(),
            cores: 1,
            flops_per_second: total * machine.clock_hertz,
            clock_hertz: None,
        }));
    }
}
