//! Turns the sampler's addresses into frames with functions and lines.

use eaves_binary::Call;
use eaves_profile::{CallSite, Frame, FrameKind, Module, Node, Role, SourceLocation};
use eaves_sample::{Location, RawFrame, RawNode, Samples, Stack};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::code_map::CodeMap;

/// The frames that a search of the stack may have taken from earlier calls.
const MAX_STALE_FRAMES: usize = 12;
/// The C library's functions that call `main` or a thread's function. A static program has its own copies.
const STARTERS: [&str; 4] =
    ["__libc_start_main", "__libc_start_call_main", "__libc_start_main_impl", "start_thread"];

pub struct Symbols<'a> {
    samples: &'a Samples,
    map: &'a mut CodeMap,
    pub frames: IndexSet<Frame, FxBuildHasher>,
    pub nodes: IndexSet<Node, FxBuildHasher>,
    /// The frames at each location: its compiled function's, and those inlined into it.
    at_location: FxHashMap<Location, Vec<usize>>,
    /// The node for each of the sampler's.
    resolved: Vec<Option<usize>>,
    roles: FxHashMap<usize, Role>,
    files: Files,
}

/// Whether each source file exists.
#[derive(Default)]
struct Files(FxHashMap<String, bool>);

impl Files {
    fn has(&mut self, source: &SourceLocation) -> bool {
        let exists = |file: &String| std::path::Path::new(file).is_file();
        source.file.clone().is_some_and(|file| *self.0.entry(file).or_insert_with_key(exists))
    }
}

impl<'a> Symbols<'a> {
    pub fn new(samples: &'a Samples, map: &'a mut CodeMap) -> Self {
        let (frames, nodes, at_location, resolved, roles, files) = Default::default();
        let mut symbols = Self { samples, map, frames, nodes, at_location, resolved, roles, files };
        for &node in &samples.context.stacks.nodes {
            let resolved = symbols.resolve(node);
            symbols.resolved.push(resolved);
        }
        symbols
    }

    /// The frames that start a program or a thread are the same in every stack, and are left out.
    fn resolve(&mut self, RawNode { frame, caller }: RawNode) -> Option<usize> {
        let above = caller.and_then(|it| self.resolved[it as usize]);
        let mut without_code = |kind, source| Frame {
            kind,
            function: None,
            code: None,
            has_source: self.files.has(&source),
            source,
        };
        let frame = match frame {
            RawFrame::Native(_) if caller.is_none() => return None,
            RawFrame::Native(location) => {
                let (above, function) =
                    (self.callers(caller, location), self.function_at(location));
                let starts = self.role(function) == Role::System
                    || STARTERS.contains(&self.symbol(function));
                return if above.is_none() && starts {
                    None
                } else {
                    self.with_leaf(above, location)
                };
            }
            RawFrame::Python(line) => without_code(
                FrameKind::Python,
                self.samples.context.stacks.python_lines[line as usize].clone(),
            ),
            RawFrame::Missing => without_code(FrameKind::Missing, SourceLocation::default()),
        };
        let frame = self.frames.insert_full(frame).0;
        self.extended(above, [frame])
    }

    /// The node above the function at a location. Frames are not missing after all if one beyond the gap
    /// calls that function directly.
    pub fn callers(&mut self, raw: Option<u32>, callee: Location) -> Option<usize> {
        let (raw, nodes) = (raw? as usize, &self.samples.context.stacks.nodes);
        let RawNode { frame: RawFrame::Missing, caller: Some(beyond) } = nodes[raw] else {
            return self.resolved[raw];
        };
        let function = self.function_at(callee);
        let start = (self.map.functions[function].module, self.map.functions[function].address);
        let outwards = std::iter::successors(Some(beyond), |&node| nodes[node as usize].caller);
        let direct = outwards.take(MAX_STALE_FRAMES).find(|&node| {
            let RawFrame::Native(location) = nodes[node as usize].frame else { return false };
            let (module, address) = self.map.place(location, &self.samples.files);
            let call =
                self.map.binaries.files[module].image.elf.call_before(address.wrapping_add(1));
            module == start.0 && call == Some(Call::Direct { target: start.1 })
        });
        // A sleeping thread's frame pointer is unknown, so its first such frame is always searched for.
        let is_expected = self.role(function) == Role::System;
        match direct {
            _ if self.symbol(function) == "main" => None,
            Some(caller) => self.resolved[caller as usize],
            None => self.resolved[if is_expected { beyond as usize } else { raw }],
        }
    }

    pub fn with_leaf(&mut self, callers: Option<usize>, location: Location) -> Option<usize> {
        let frames = self.frames_at(location).to_vec();
        self.extended(callers, frames)
    }

    pub fn extended(
        &mut self,
        caller: Option<usize>,
        frames: impl IntoIterator<Item = usize>,
    ) -> Option<usize> {
        frames
            .into_iter()
            .fold(caller, |caller, frame| Some(self.nodes.insert_full(Node { frame, caller }).0))
    }

    /// The stack of a function whose callers are unknown.
    pub fn unknown_callers(&mut self) -> Option<usize> {
        self.resolve(RawNode { frame: RawFrame::Missing, caller: None })
    }

    pub fn frames_at(&mut self, location: Location) -> &[usize] {
        self.at_location.entry(location).or_insert_with(|| {
            let (module, address) = self.map.place(location, &self.samples.files);
            let (function, code) =
                (Some(self.map.function_at(module, address)), self.map.code_at(module, address));
            let mut sources = self.map.binaries.files[module].image.frames(address);
            sources.extend(sources.is_empty().then(SourceLocation::default));
            let kinds =
                std::iter::once(FrameKind::Compiled).chain(std::iter::repeat(FrameKind::Inlined));
            let frames = kinds.zip(sources).map(|(kind, source)| Frame {
                kind,
                function,
                code,
                has_source: self.files.has(&source),
                source,
            });
            frames.map(|frame| self.frames.insert_full(frame).0).collect()
        })
    }

    /// The calls of a stack up to its first gap, the innermost first.
    pub fn call_sites(&mut self, Stack { leaf, callers }: Stack) -> Vec<CallSite> {
        let nodes = &self.samples.context.stacks.nodes;
        let outwards = std::iter::successors(callers, |&it| nodes[it as usize].caller);
        let native = outwards.map_while(|it| match nodes[it as usize].frame {
            RawFrame::Native(location) => Some(location),
            _ => None,
        });
        let mut sites = Vec::new();
        for location in [leaf].into_iter().chain(native) {
            let (module, address) = self.map.place(location, &self.samples.files);
            let lines = self.map.binaries.files[module].image.frames_with_columns(address);
            let frames = self.frames_at(location).iter().enumerate().rev();
            let column = |depth: usize| lines.get(depth).and_then(|(_, column)| *column);
            sites.extend(frames.map(|(depth, &frame)| CallSite { frame, column: column(depth) }));
        }
        sites
    }

    pub fn function_at(&mut self, location: Location) -> usize {
        let frame = self.frames_at(location)[0];
        self.frames[frame].function.expect("a native frame has a function")
    }

    /// The frames of a stack, the outermost first.
    pub fn list(&self, node: Option<usize>) -> Vec<usize> {
        let outwards = std::iter::successors(node, |&node| self.nodes[node].caller);
        let mut frames: Vec<usize> = outwards.map(|node| self.nodes[node].frame).collect();
        frames.reverse();
        frames
    }

    pub fn module(&self, function: usize) -> usize {
        self.map.functions[function].module
    }

    pub fn role(&mut self, function: usize) -> Role {
        let module = self.module(function);
        let path = &self.map.binaries.files[module].path;
        *self
            .roles
            .entry(module)
            .or_insert_with(|| Module { path: path.to_string_lossy().into() }.role())
    }

    fn symbol(&self, function: usize) -> &str {
        self.map.functions[function].symbol.as_deref().unwrap_or_default()
    }
}
