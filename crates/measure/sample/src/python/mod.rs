//! Reads a thread's Python frames from the memory of CPython. The thread must not run meanwhile.

mod layout;
mod lines;

use std::rc::Rc;

use eaves_binary::Elf;
use eaves_profile::SourceLocation;
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use self::layout::Layout;
use crate::memory::RemoteMemory;

/// These limits also end the walks through damaged lists.
const MAX_FRAMES: usize = 256;
const MAX_THREADS: usize = 4096;
const MAX_OBJECT_BYTES: u64 = 1 << 20;
/// From this value on, a frame's owner is the interpreter's C code.
const OWNED_BY_C: u8 = 3;

/// The addresses of the interpreter's variables, in its file or in a process.
#[derive(Clone, Copy)]
pub struct Symbols {
    runtime: u64,
    version: u64,
}

/// The frames that one call of the interpreter from C has run, the innermost first.
pub struct Activation {
    /// An address in that call's frame on the native stack.
    pub stack_address: u64,
    /// Indices in [`Reader::lines`].
    pub frames: Vec<u32>,
}

#[derive(Default)]
pub struct Reader {
    pub lines: IndexSet<SourceLocation>,
    codes: FxHashMap<CodeKey, Rc<Code>>,
    /// The index in `lines` for each instruction of a code.
    instructions: FxHashMap<(CodeKey, u64), u32>,
}

/// A process, and the fields of a code object. Its address alone may be reused for another.
type CodeKey = (u32, [u64; 4]);

struct Code {
    name: String,
    file: String,
    line_table: Vec<u8>,
}

struct Interpreter<'a> {
    pid: u32,
    minor: u8,
    layout: Layout,
    memory: &'a mut RemoteMemory,
}

impl Symbols {
    /// Returns `None` unless the file is CPython 3.11 or later.
    pub fn of(elf: &Elf) -> Option<Self> {
        let version = elf.symbol("Py_Version", false)?;
        Some(Self { runtime: elf.symbol("_PyRuntime", false)?, version })
    }

    pub fn moved_by(self, bias: u64) -> Self {
        Self { runtime: self.runtime.wrapping_add(bias), version: self.version.wrapping_add(bias) }
    }
}

impl Reader {
    /// Returns the thread's activations, the innermost first. If its stack is cut short, the last has an
    /// address beyond every frame.
    pub fn read(
        &mut self,
        task: eaves_sys::os::Task,
        symbols: Symbols,
        memory: &mut RemoteMemory,
    ) -> Option<Vec<Activation>> {
        let [.., 3, minor, _, _] = memory.word(symbols.version)?.to_be_bytes() else { return None };
        let layout = Layout::of(minor, |offset| memory.field(symbols.runtime, offset))?;
        let mut python = Interpreter { pid: task.pid, minor, layout, memory };
        let thread = python.thread_state(symbols.runtime, task.tid)?;
        // Up to 3.12 the thread points to a record on the native stack, which points to the frame.
        let mut record = python.memory.field(thread, layout.current_frame)?;
        let mut frame = match minor {
            11 => python.memory.field(record, 8)?,
            12 => python.memory.field(record, 0)?,
            _ => record,
        };
        let (mut activations, mut frames) = (Vec::new(), Vec::new());
        for _ in 0..MAX_FRAMES {
            if frame == 0 {
                break;
            }
            let [mark] = python.memory.array(frame.checked_add(layout.entry_mark)?)?;
            if minor == 11 || mark < OWNED_BY_C {
                frames.extend(self.line_of(&mut python, frame));
            }
            if minor == 11 && mark != 0 {
                activations.push(Activation {
                    stack_address: record,
                    frames: std::mem::take(&mut frames),
                });
                record = python.memory.field(record, 16)?;
            } else if mark >= OWNED_BY_C && !frames.is_empty() {
                activations
                    .push(Activation { stack_address: frame, frames: std::mem::take(&mut frames) });
            }
            frame = python.memory.field(frame, layout.previous_frame)?;
        }
        activations.extend((frame != 0).then_some(Activation { stack_address: u64::MAX, frames }));
        Some(activations)
    }

    fn line_of(&mut self, python: &mut Interpreter<'_>, frame: u64) -> Option<u32> {
        let (layout, memory) = (python.layout, &mut *python.memory);
        // The low bits of the reference are tags.
        let object = memory.field(frame, layout.code)? & !7;
        let first_line = u32::from_ne_bytes(memory.array(object.checked_add(layout.first_line)?)?);
        let [name, file, table] =
            [layout.name, layout.file, layout.line_table].map(|it| memory.field(object, it));
        let (name, file, table) = (name?, file?, table?);
        let key = (python.pid, [name, file, table, first_line.into()]);
        let start = object.wrapping_add(layout.bytecode);
        let index = memory.field(frame, layout.instruction)?.saturating_sub(start) / 2;
        if let Some(&known) = self.instructions.get(&(key, index)) {
            return Some(known);
        }
        let code = match self.codes.get(&key) {
            Some(code) => code.clone(),
            None => {
                let line_table = python.contents(table, layout.bytes_contents, 1)?;
                let code =
                    Code { name: python.string(name)?, file: python.string(file)?, line_table };
                self.codes.entry(key).or_insert(code.into()).clone()
            }
        };
        let line = self.lines.insert_full(SourceLocation {
            function: Some(code.name.clone()),
            file: Some(code.file.clone()),
            line: lines::line_of(&code.line_table, first_line, index),
        });
        Some(*self.instructions.entry((key, index)).or_insert(line.0 as u32))
    }
}

impl Interpreter<'_> {
    fn thread_state(&mut self, runtime: u64, tid: u32) -> Option<u64> {
        let Self { layout, memory, .. } = self;
        let mut interpreter = memory.field(runtime, layout.first_interpreter)?;
        let mut thread = memory.field(interpreter, layout.first_thread)?;
        for _ in 0..MAX_THREADS {
            if thread == 0 {
                interpreter = memory.field(interpreter, layout.next_interpreter)?;
                thread = memory.field(interpreter, layout.first_thread)?;
            } else if memory.field(thread, layout.thread_id)? == u64::from(tid) {
                return Some(thread);
            } else {
                thread = memory.field(thread, layout.next_thread)?;
            }
        }
        None
    }

    /// The bytes of a string or a bytes object, whose elements have this width.
    fn contents(&mut self, object: u64, offset: u64, width: u64) -> Option<Vec<u8>> {
        let length =
            self.memory.field(object, self.layout.length).filter(|&it| it < MAX_OBJECT_BYTES)?;
        self.memory.bytes(object.checked_add(offset)?, (length * width) as usize)
    }

    fn string(&mut self, object: u64) -> Option<String> {
        // The state follows the length and the hash. Builds without the GIL give its first field a whole
        // byte from 3.14 on, and they have a larger header.
        let state = self.memory.field(object, self.layout.length + 16)?;
        let state = state >> if self.minor >= 14 && self.layout.length > 16 { 8 } else { 2 };
        let (width, is_ascii) = (state & 7, state & 16 != 0);
        let header = self.layout.ascii_header
            + if is_ascii {
                0
            } else if self.minor == 11 {
                24
            } else {
                16
            };
        let bytes =
            self.contents(object, header, Some(width).filter(|it| [1, 2, 4].contains(it))?)?;
        let letter = |bytes: &[u8]| {
            let point = bytes.iter().rev().fold(0, |point, &byte| point << 8 | u32::from(byte));
            char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER)
        };
        Some(bytes.chunks(width as usize).map(letter).collect())
    }
}
