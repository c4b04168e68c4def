//! Reads one thread's stack, with its Python frames among the native ones.

use eaves_sys::os::Task;
use rustc_hash::FxHashMap;

use super::samples::{RawFrame, Stack, StackSamples};
use super::unwind::{NativeFrame, Registers, Space, Unwinder};
use crate::location::Location;
use crate::memory::RemoteMemory;
use crate::python::{self, Activation};

#[derive(Default)]
pub struct StackReader {
    pub samples: StackSamples,
    unwinder: Unwinder,
    python: python::Reader,
    /// The interpreter's symbols in each file that has been looked at.
    interpreters: FxHashMap<usize, Option<python::Symbols>>,
}

/// What a copy of the top of a stack lacks.
#[derive(Clone, Copy, PartialEq)]
pub enum Lack {
    PythonFrames,
    OuterFrames,
}

impl StackReader {
    /// Reads the stack of a thread that is stopped or asleep.
    pub fn read_in_place(
        &mut self,
        task: Task,
        registers: Registers,
        space: Space<'_>,
    ) -> Option<Stack> {
        let mut memory = RemoteMemory::of(task.tid);
        let frames = self.unwinder.unwind(registers, space, &mut |address| memory.word(address));
        let interpreter = self.interpreter(&frames, space);
        let activations =
            interpreter.and_then(|(_, symbols)| self.python.read(task, symbols, &mut memory));
        self.intern(&frames, &activations.unwrap_or_default(), interpreter.map(|(file, _)| file))
    }

    /// Reads a copy that starts at the stack pointer. It ends early at a page that was never touched.
    /// `is_enough` can refuse a copy that lacks something.
    pub fn read_copy(
        &mut self,
        registers: Registers,
        copy: &[u8],
        space: Space<'_>,
        is_enough: impl FnOnce(Option<Lack>) -> bool,
    ) -> Option<Stack> {
        let mut has_run_out = false;
        let frames = self.unwinder.unwind(registers, space, &mut |address| {
            let offset = address.checked_sub(registers.stack)? as usize;
            let word = copy.get(offset..).and_then(<[u8]>::first_chunk);
            has_run_out |= word.is_none();
            word.copied().map(u64::from_ne_bytes)
        });
        let is_cut = has_run_out && frames.last()?.location.is_none();
        let lack = self.interpreter(&frames, space).map(|_| Lack::PythonFrames);
        is_enough(lack.or(is_cut.then_some(Lack::OuterFrames)))
            .then(|| self.intern(&frames, &[], None))?
    }

    /// The file of the interpreter that some frames are in, and its symbols in the process.
    fn interpreter(
        &mut self,
        frames: &[NativeFrame],
        space: Space<'_>,
    ) -> Option<(usize, python::Symbols)> {
        let (file, symbols) = frames.iter().find_map(|frame| {
            let Location::InFile { file, .. } = frame.location? else { return None };
            let look_up = || python::Symbols::of(&self.unwinder.file(file, space.files).elf);
            Some((file, (*self.interpreters.entry(file).or_insert_with(look_up))?))
        })?;
        let (address, _, offset) = space.maps.of_files().find(|&(_, other, _)| other == file)?;
        let in_file = self.unwinder.file(file, space.files).elf.address_of_offset(offset);
        Some((file, symbols.moved_by(address.wrapping_sub(in_file))))
    }

    /// Python's frames replace the interpreter's own.
    fn intern(
        &mut self,
        frames: &[NativeFrame],
        activations: &[Activation],
        interpreter: Option<usize>,
    ) -> Option<Stack> {
        let (leaf, callers) = frames.split_first()?;
        let interpreter = interpreter.filter(|_| !activations.is_empty());
        let (mut all, mut activations) = (Vec::new(), activations.iter().peekable());
        let lines = |activation: &Activation| {
            Vec::from_iter(activation.frames.iter().map(|&it| RawFrame::Python(it)))
        };
        for frame in callers {
            while let Some(activation) =
                activations.next_if(|it| it.stack_address < frame.stack_pointer)
            {
                all.extend(lines(activation));
            }
            match frame.location {
                Some(Location::InFile { file, .. }) if Some(file) == interpreter => {}
                Some(location) => all.push(RawFrame::Native(location)),
                None => all.push(RawFrame::Missing),
            }
        }
        for activation in activations {
            all.extend(lines(activation));
            all.extend((activation.stack_address == u64::MAX).then_some(RawFrame::Missing));
        }
        Some(Stack { leaf: leaf.location?, callers: self.samples.node(all.into_iter().rev()) })
    }

    pub fn finish(mut self) -> StackSamples {
        self.samples.python_lines = self.python.lines.into_iter().collect();
        self.samples.samples.sort_by(|a, b| a.span.start.total_cmp(&b.span.start));
        self.samples
    }
}
