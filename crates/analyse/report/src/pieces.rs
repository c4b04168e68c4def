//! Cuts the code that ran into pieces, each a loop or the rest of a function, and gives each piece
//! its counts and its samples.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use eaves_binary::{Image, loops};
use eaves_cache::Hierarchy;
use eaves_sample::{Hit, Samples, Spot};
use eaves_shared_profile::{BlockView, CHUNK_WORDS, Flow, SharedProfile, SiteTally};

use crate::counts::Counts;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// With the address of a branch that closes it, and the number of loops around it.
    Loop {
        latch: u64,
        depth: usize,
    },
    OutsideLoops,
    Waiting,
    Generated,
}

#[derive(Default)]
pub struct Time {
    pub sum: Hit,
    pub by_thread: HashMap<u32, f64>,
    pub by_address: BTreeMap<u64, f64>,
}

pub struct Piece {
    pub kind: Kind,
    /// An index in [`Pieces::modules`], and the start of the function there.
    pub function: Option<(usize, u64)>,
    /// A loop's head, or else the function's start.
    pub address: u64,
    pub instructions: Vec<u64>,
    pub iterations: f64,
    pub counts: Counts,
    pub time: Time,
}

pub struct Module {
    pub path: PathBuf,
    pub image: Image,
    /// The instructions that ran.
    code: BTreeMap<u64, Instruction>,
}

struct Instruction {
    bytes: u8,
    flow: Flow,
    target: u64,
    piece: usize,
    /// Of the blocks that begin with it.
    executions: f64,
}

pub struct Pieces {
    pub modules: Vec<Module>,
    pub pieces: Vec<Piece>,
    /// CPU time of the native run in code that the instrumented run never reached.
    pub unreached_seconds: f64,
    outside_loops: HashMap<(usize, u64), usize>,
}

const WAITING: usize = 0;
const GENERATED: usize = 1;
/// A core overlaps a shorter chain of arithmetic with the next one.
const LEAST_LINKS: f64 = 64.0;
/// Days of work for one thread in one block. A stray pointer or real in the shared profile is more.
const MOST_EXECUTIONS: u64 = 1 << 46;
const MOST_OF_A_SITE: u64 = 1 << 54;

impl Time {
    pub fn add(&mut self, thread: u32, hit: &Hit) {
        self.sum += *hit;
        *self.by_thread.entry(thread).or_default() += hit.cpu_seconds;
    }

    /// Without the addresses.
    pub fn add_totals(&mut self, other: &Self) {
        self.sum += other.sum;
        other
            .by_thread
            .iter()
            .for_each(|(&thread, seconds)| *self.by_thread.entry(thread).or_default() += seconds);
    }

    /// No less than its busiest thread took, however many others were busy elsewhere.
    pub fn seconds(&self) -> f64 {
        self.by_thread.values().copied().fold(self.sum.wall_seconds, f64::max)
    }
}

impl Pieces {
    pub fn new() -> Self {
        let mut new = Self {
            modules: Vec::new(),
            pieces: Vec::new(),
            unreached_seconds: 0.0,
            outside_loops: HashMap::new(),
        };
        new.add(Kind::Waiting, None, 0);
        new.add(Kind::Generated, None, 0);
        new
    }

    fn add(&mut self, kind: Kind, function: Option<(usize, u64)>, address: u64) -> usize {
        let (counts, time) = Default::default();
        self.pieces.push(Piece {
            kind,
            function,
            address,
            instructions: Vec::new(),
            iterations: 0.0,
            counts,
            time,
        });
        self.pieces.len() - 1
    }

    fn outside_loops(&mut self, function: (usize, u64)) -> usize {
        self.outside_loops.get(&function).copied().unwrap_or_else(|| {
            let name = self.modules[function.0].image.function(function.1).name;
            let piece = match name.as_deref() {
                Some("sched_yield" | "__sched_yield") => WAITING,
                _ => self.add(Kind::OutsideLoops, Some(function), function.1),
            };
            self.outside_loops.insert(function, piece);
            piece
        })
    }

    /// Whether the instrumented run never came to its function.
    pub fn is_unreached(&self, piece: &Piece) -> bool {
        self.pieces.iter().all(|it| it.function != piece.function || it.instructions.is_empty())
    }

    /// To memory, in the whole run.
    pub fn lines_written(&self, hierarchy: &Hierarchy) -> f64 {
        let (last, line) = (hierarchy.levels().len() - 1, f64::from(hierarchy.line_bytes()));
        self.pieces.iter().map(|it| it.counts.evicted[last] + it.counts.streamed_bytes / line).sum()
    }

    /// Of all samples.
    pub fn cpu_seconds(&self) -> f64 {
        self.pieces.iter().map(|piece| piece.time.sum.cpu_seconds).sum()
    }

    /// Sampled CPU time.
    pub fn seconds_without_waiting(&self) -> f64 {
        let working = self.pieces.iter().filter(|piece| piece.kind != Kind::Waiting);
        working.map(|piece| piece.time.sum.cpu_seconds).sum()
    }

    fn module(&mut self, path: &Path) -> usize {
        // The kernel and the engine may reach one file through different links.
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        self.modules.iter().position(|known| known.path == path).unwrap_or_else(|| {
            self.modules.push(Module { image: Image::open(&path), path, code: BTreeMap::new() });
            self.modules.len() - 1
        })
    }

    /// `None` if the shared profile is damaged.
    pub fn add_profile(&mut self, shared_profile: SharedProfile<'_>) -> Option<()> {
        let (seats, mut modules) =
            (shared_profile.used_seats().collect::<Vec<_>>(), HashMap::new());
        let mut blocks = Vec::new();
        for block in shared_profile.blocks() {
            let block = block?;
            let module = match (block.head.module, modules.get(&block.head.module)) {
                (0, _) => None,
                (_, Some(&known)) => Some(known),
                (id, None) => {
                    let path = OsString::from_vec(shared_profile.module_path(id)?.collect());
                    Some(*modules.entry(id).or_insert(self.module(Path::new(&path))))
                }
            };
            let start = module.map_or(0, |module| self.modules[module].image.start());
            module.inspect(|&module| self.modules[module].add_code(&block, start));
            blocks.push((block, module, start));
        }
        (0..self.modules.len()).for_each(|module| self.find_loops(module));
        for (block, module, start) in &blocks {
            let places: Vec<(u64, usize)> = addresses(block, *start)
                .map(|at| match *module {
                    // A process that outlives the program may have changed the block since.
                    Some(module) => Some((at, self.modules[module].code.get(&at)?.piece)),
                    None => Some((at, GENERATED)),
                })
                .collect::<Option<_>>()?;
            for &seat in &seats {
                if let Some(chunk) = shared_profile.chunk(seat, block.place) {
                    let words = &chunk[block.place as usize % CHUNK_WORDS..];
                    self.count(block, &places, seat, words)?;
                    let first =
                        module.and_then(|it| self.modules[it].code.get_mut(&places.first()?.0));
                    first.into_iter().for_each(|it| it.executions += words[0].get() as f64);
                }
            }
        }
        self.drop_short_chains();
        Some(())
    }

    fn drop_short_chains(&mut self) {
        for piece in &mut self.pieces {
            let (Kind::Loop { latch, .. }, Some((module, _))) = (piece.kind, piece.function) else {
                continue;
            };
            let code = &self.modules[module].code;
            let after = code.get(&latch.wrapping_add(code[&latch].bytes.into()));
            if piece.counts.links < LEAST_LINKS * after.map_or(0.0, |it| it.executions) {
                piece.counts.links = 0.0;
            }
        }
    }

    /// `places` has each instruction's address and piece, and `words` begin with the block's tallies.
    fn count(
        &mut self,
        block: &BlockView<'_>,
        places: &[(u64, usize)],
        seat: usize,
        words: &[eaves_shared_counts::Word],
    ) -> Option<()> {
        let executions = Some(words[0].get()).filter(|&count| count <= MOST_EXECUTIONS)? as f64;
        if executions == 0.0 || block.head.is_waiting {
            return Some(());
        }
        let mut units = vec![0.0f64; places.len()];
        for (site, tally) in block.sites().zip(SiteTally::over(&words[1..])) {
            let lines = tally.loaded.iter().chain(&tally.evicted).chain(&tally.conflicts);
            let mut counts =
                lines.chain([&tally.streamed_bytes, &tally.units, &tally.regular_misses]);
            counts.all(|count| count.get() <= MOST_OF_A_SITE).then_some(())?;
            let instruction = usize::from(site.instruction);
            self.pieces[places.get(instruction)?.1].counts.add_site(&site, tally);
            units[instruction] = units[instruction].max(tally.units.get() as f64);
        }
        for ((record, &(address, piece)), units) in block.instructions().zip(places).zip(units) {
            let piece = &mut self.pieces[piece];
            piece.counts.add_instruction(&record, seat, executions, units);
            piece.iterations += if address == piece.address { executions } else { 0.0 };
        }
        Some(())
    }

    fn find_loops(&mut self, module: usize) {
        let mut code = std::mem::take(&mut self.modules[module].code);
        let image = &self.modules[module].image;
        let counted = code.iter().filter(|(_, instruction)| instruction.piece != WAITING);
        let addresses: Vec<(u64, u64)> =
            counted.map(|(&at, _)| (image.function_start(at), at)).collect();
        for members in addresses.chunk_by(|a, b| a.0 == b.0) {
            let function = (module, members[0].0);
            let nodes: Vec<u64> = members.iter().map(|&(_, at)| at).collect();
            let nest = loops::find(nodes.len(), &edges(&nodes, &code));
            let first_piece = self.pieces.len();
            for found in &nest.loops {
                let depth =
                    std::iter::successors(found.parent, |&outer| nest.loops[outer].parent).count();
                self.add(
                    Kind::Loop { latch: nodes[found.latch], depth },
                    Some(function),
                    nodes[found.head],
                );
            }
            for (address, innermost) in nodes.into_iter().zip(nest.innermost) {
                let piece = innermost
                    .map_or_else(|| self.outside_loops(function), |index| first_piece + index);
                self.pieces[piece].instructions.push(address);
                code.entry(address).and_modify(|instruction| instruction.piece = piece);
            }
        }
        self.modules[module].code = code;
    }

    /// After the profile, if there is one.
    pub fn add_samples(&mut self, samples: &Samples) {
        let mut modules = HashMap::new();
        for (&(spot, thread), hit) in &samples.hits {
            let Spot::InFile { file, offset } = spot else {
                self.pieces[GENERATED].time.add(thread, hit);
                continue;
            };
            let index = *modules.entry(file).or_insert_with(|| self.module(&samples.files[file]));
            let module = &self.modules[index];
            let (address, name) =
                (module.image.address_of_offset(offset), module.path.as_os_str().as_bytes());
            let piece = match module.code.get(&address) {
                Some(instruction) => instruction.piece,
                None if eaves_shared_profile::is_thread_runtime(name) => WAITING,
                None => {
                    // The markers' run-time is never instrumented.
                    let is_ours = module.path.ends_with("runtime")
                        && module
                            .path
                            .parent()
                            .and_then(Path::file_name)
                            .is_some_and(|it| it.as_bytes().starts_with(b"runtime-"));
                    self.unreached_seconds += if is_ours { 0.0 } else { hit.cpu_seconds };
                    self.outside_loops((index, module.image.function_start(address)))
                }
            };
            let time = &mut self.pieces[piece].time;
            time.add(thread, hit);
            *time.by_address.entry(address).or_default() += hit.cpu_seconds;
        }
    }
}

impl Module {
    pub fn is_libm(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().as_bytes();
        name.starts_with(b"libm.so") || name.starts_with(b"libm-")
    }

    fn add_code(&mut self, block: &BlockView<'_>, start: u64) {
        let (head, count) = (block.head, block.instructions().len());
        for (index, (address, record)) in
            addresses(block, start).zip(block.instructions()).enumerate()
        {
            let flow = if index + 1 == count { head.flow } else { Flow::Next };
            let new = Instruction {
                bytes: record.bytes,
                flow,
                target: head.target.wrapping_add(start),
                piece: GENERATED,
                executions: 0.0,
            };
            // A spin loop's first round is part of the block before it, which is counted.
            let known = self.code.entry(address).or_insert(new);
            known.piece = if head.is_waiting { WAITING } else { known.piece };
        }
    }
}

/// `start` is that of the block's module.
fn addresses(block: &BlockView<'_>, start: u64) -> impl Iterator<Item = u64> {
    block.instructions().scan(block.head.address.wrapping_add(start), |next, record| {
        Some(std::mem::replace(next, next.wrapping_add(record.bytes.into())))
    })
}

/// Among one function's instructions. An indirect jump may lead to any that nothing else leads to.
fn edges(nodes: &[u64], code: &BTreeMap<u64, Instruction>) -> Vec<(usize, usize)> {
    let (mut edges, mut indirect) = (Vec::new(), Vec::new());
    for (from, address) in nodes.iter().enumerate() {
        let Instruction { bytes, flow, target, .. } = code[address];
        let next =
            matches!(flow, Flow::Next | Flow::Branch).then(|| address.wrapping_add(bytes.into()));
        let jump = matches!(flow, Flow::Branch | Flow::Jump).then_some(target);
        edges.extend(
            next.into_iter()
                .chain(jump)
                .filter_map(|to| Some((from, nodes.binary_search(&to).ok()?))),
        );
        indirect.extend((flow == Flow::IndirectJump).then_some(from));
    }
    if let Some(&hub) = indirect.first() {
        let reached: BTreeSet<usize> = edges.iter().map(|&(_, to)| to).collect();
        // Through one of them, which keeps an interpreter's edges linear in its size.
        edges.extend(indirect[1..].iter().map(|&from| (from, hub)));
        edges.extend((1..nodes.len()).filter(|node| !reached.contains(node)).map(|to| (hub, to)));
    }
    edges
}
