//! Walks a native stack with the unwind tables of its files, and searches it where those fail.
//!
//! Hand-written kernels often have wrong tables, and generated code has none. A return address counts
//! only if it follows a call, so such a frame is noticed and not believed.

use eaves_binary::{Elf, Section};
use framehop::{
    CacheNative, ExplicitModuleSectionInfo, FrameAddress, MayAllocateDuringUnwind, Module,
    UnwindRegsNative, Unwinder as _, UnwinderNative,
};
use rustc_hash::FxHashMap;

use crate::location::Location;
use crate::maps::{Files, Maps};

const MAX_FRAMES: usize = 256;
/// How far above a frame that cannot be unwound its return address is looked for.
const MAX_SEARCH_BYTES: u64 = 96 << 10;
const MAX_SEARCHES: usize = 4;
/// A word that the search finds is believed if it leads to the stack's end, or to this many frames.
const CONVINCING_FRAMES: usize = 4;
/// Each file has a range of this size in one made-up address space, which all processes share.
const FILE_BITS: u32 = 32;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Registers {
    pub pc: u64,
    pub stack: u64,
    pub frame: u64,
    /// The link register of AArch64.
    pub link: u64,
}

/// Reads a word of the thread's stack.
pub type ReadWord<'a> = &'a mut dyn FnMut(u64) -> Option<u64>;

#[derive(Debug, Clone, Copy)]
pub struct NativeFrame {
    /// Its instruction, which for a caller is inside the call. It is `None` for frames that were skipped.
    pub location: Option<Location>,
    pub stack_pointer: u64,
}

#[derive(Default)]
pub struct Unwinder {
    tables: UnwinderNative<Vec<u8>, MayAllocateDuringUnwind>,
    cache: CacheNative<MayAllocateDuringUnwind>,
    files: FxHashMap<usize, File>,
    follows_call: FxHashMap<Location, bool>,
}

pub struct File {
    pub elf: Elf,
    has_tables: bool,
}

/// The process whose stack is walked.
#[derive(Clone, Copy)]
pub struct Space<'a> {
    pub maps: &'a Maps,
    pub files: &'a Files,
}

#[derive(PartialEq)]
enum Ending {
    Complete,
    TooDeep,
    Lost,
}

impl Unwinder {
    pub fn file(&mut self, index: usize, files: &Files) -> &File {
        self.files.entry(index).or_insert_with(|| {
            let elf = Elf::open(&files.paths[index]);
            let split = |name| {
                let placed = |Section { address, bytes }| {
                    (address..address.saturating_add(bytes.len() as u64), bytes)
                };
                elf.section(name).map(placed).unzip()
            };
            let ((eh_frame_svma, eh_frame), (eh_frame_hdr_svma, eh_frame_hdr)) =
                (split(".eh_frame"), split(".eh_frame_hdr"));
            let (has_tables, base) = (eh_frame.is_some(), made_up(index, 0));
            let sections = ExplicitModuleSectionInfo {
                eh_frame_svma,
                eh_frame,
                eh_frame_hdr_svma,
                eh_frame_hdr,
                ..Default::default()
            };
            self.tables.add_module(Module::new(
                String::new(),
                base..made_up(index + 1, 0),
                base,
                sections,
            ));
            File { elf, has_tables }
        })
    }

    /// Lists the frames, the innermost first. There are none if the first instruction is in no known mapping.
    pub fn unwind(
        &mut self,
        mut registers: Registers,
        space: Space<'_>,
        read: ReadWord<'_>,
    ) -> Vec<NativeFrame> {
        let Some(location) = space.maps.location(registers.pc) else { return Vec::new() };
        let mut frames =
            vec![NativeFrame { location: Some(location), stack_pointer: registers.stack }];
        let mut ending = self.walk(&mut registers, true, &mut frames, space, read);
        for _ in 0..MAX_SEARCHES {
            let is_lost = ending == Ending::Lost;
            let found = is_lost.then(|| self.search(&mut registers, &mut frames, space, read));
            let Some(Some(later)) = found else { break };
            ending = later;
        }
        if ending != Ending::Complete {
            frames.push(NativeFrame { location: None, stack_pointer: registers.stack });
        }
        frames
    }

    /// Adds the callers of the last frame. `registers` follow, and stay those of the last frame.
    fn walk(
        &mut self,
        registers: &mut Registers,
        mut is_leaf: bool,
        frames: &mut Vec<NativeFrame>,
        space: Space<'_>,
        read: ReadWord<'_>,
    ) -> Ending {
        while frames.len() < MAX_FRAMES {
            let Some(location) = frames.last().and_then(|frame| frame.location) else { break };
            let (address, has_tables) = match location {
                Location::InFile { file, offset } => {
                    let File { elf, has_tables } = self.file(file, space.files);
                    (made_up(file, elf.address_of_offset(offset)), *has_tables)
                }
                Location::Generated { .. } => (1, false),
            };
            let address = FrameAddress::from_return_address(address + 1)
                .filter(|_| !is_leaf)
                .unwrap_or(FrameAddress::from_instruction_pointer(address));
            let mut step = |from: Registers, read: ReadWord<'_>| {
                let mut native = from.to_native();
                let read = &mut |address| read(address).ok_or(());
                let pc = self.tables.unwind_frame(address, &mut native, &mut self.cache, read)?;
                Ok::<_, framehop::Error>(pc.map(|pc| Registers::of_native(pc, native)))
            };
            let caller = match step(*registers, read) {
                Ok(Some(caller)) => realigned(*registers, caller, read),
                Ok(None) if is_leaf || location.is_generated() => return Ending::Lost,
                Ok(None) if !has_tables => return Ending::Complete,
                // A frame pointer or a word that happens to be 0 looks like the end too.
                Ok(None) => {
                    let other = Registers { frame: registers.stack, ..*registers };
                    let is_last = step(other, &mut |_| None) == Ok(None);
                    return if is_last { Ending::Complete } else { Ending::Lost };
                }
                Err(_) => return Ending::Lost,
            };
            let Some(location) = self.call_site(caller.pc, space) else { return Ending::Lost };
            frames.push(NativeFrame { location: Some(location), stack_pointer: caller.stack });
            (*registers, is_leaf) = (caller, false);
        }
        Ending::TooDeep
    }

    /// Looks above the last frame for a return address, and goes on from there.
    fn search(
        &mut self,
        registers: &mut Registers,
        frames: &mut Vec<NativeFrame>,
        space: Space<'_>,
        read: ReadWord<'_>,
    ) -> Option<Ending> {
        let (known, start) = (frames.len(), registers.stack);
        // On AArch64 a return address lies at the bottom of its frame, which tells nothing of the caller's.
        let bytes = if cfg!(target_arch = "x86_64") { MAX_SEARCH_BYTES } else { 0 };
        for slot in (start..start.checked_add(bytes)?).step_by(8) {
            let pc = read(slot)?;
            // Most words in a kernel's buffer are zeros or floating-point numbers.
            if pc == 0 || pc >> 56 != 0 {
                continue;
            }
            let Some(location @ Location::InFile { file, .. }) = self.call_site(pc, space) else {
                continue;
            };
            if !self.file(file, space.files).has_tables {
                continue;
            }
            let frame = slot.checked_sub(8).and_then(&mut *read).unwrap_or(0);
            let mut caller = Registers { pc, stack: slot + 8, frame, link: 0 };
            frames.push(NativeFrame { location: None, stack_pointer: slot });
            frames.push(NativeFrame { location: Some(location), stack_pointer: caller.stack });
            let ending = self.walk(&mut caller, false, frames, space, read);
            if ending != Ending::Lost || frames.len() > known + CONVINCING_FRAMES {
                *registers = caller;
                return Some(ending);
            }
            frames.truncate(known);
        }
        None
    }

    /// The place of the call that returns to an address, if there is one.
    fn call_site(&mut self, return_address: u64, space: Space<'_>) -> Option<Location> {
        let location = space.maps.location(return_address.checked_sub(1)?)?;
        let Location::InFile { file, offset } = location else { return Some(location) };
        if let Some(&known) = self.follows_call.get(&location) {
            return known.then_some(location);
        }
        // Go has no such tables, and makes up the return address of each goroutine.
        let File { elf, has_tables } = self.file(file, space.files);
        let is_call =
            !has_tables || elf.call_before(elf.address_of_offset(offset).wrapping_add(1)).is_some();
        self.follows_call.insert(location, is_call);
        is_call.then_some(location)
    }
}

fn made_up(file: usize, address: u64) -> u64 {
    (file as u64 + 1) << FILE_BITS | address & ((1 << FILE_BITS) - 1)
}

/// Corrects the stack pointer after a function in which GCC has aligned the stack for vectors. It copies
/// its return address, and saves the caller's stack pointer below its frame pointer. The unwinder cannot
/// evaluate that rule, and takes the copy for the original.
fn realigned(callee: Registers, caller: Registers, read: ReadWord<'_>) -> Registers {
    const SAVED_REGISTERS: u64 = 7;
    const MAX_PADDING: u64 = 128;
    if !cfg!(target_arch = "x86_64") || caller.stack != callee.frame.wrapping_add(16) {
        return caller;
    }
    let original = (1..=SAVED_REGISTERS).find_map(|position| {
        let saved = read(callee.frame.checked_sub(8 * position)?)?;
        let is_near = (1..=MAX_PADDING).contains(&saved.wrapping_sub(caller.stack));
        (is_near && read(saved - 8)? == caller.pc).then_some(saved)
    });
    Registers { stack: original.unwrap_or(caller.stack), ..caller }
}

#[cfg(target_arch = "x86_64")]
impl Registers {
    pub fn of_thread(registers: &libc::user_regs_struct) -> Self {
        Self { pc: registers.rip, stack: registers.rsp, frame: registers.rbp, link: 0 }
    }

    fn to_native(self) -> UnwindRegsNative {
        UnwindRegsNative::new(self.pc, self.stack, self.frame)
    }

    fn of_native(pc: u64, native: UnwindRegsNative) -> Self {
        Self { pc, stack: native.sp(), frame: native.bp(), link: 0 }
    }
}

#[cfg(target_arch = "aarch64")]
impl Registers {
    pub fn of_thread(registers: &libc::user_regs_struct) -> Self {
        let (frame, link) = (registers.regs[29], registers.regs[30]);
        Self { pc: registers.pc, stack: registers.sp, frame, link }
    }

    fn to_native(self) -> UnwindRegsNative {
        let mask = framehop::aarch64::PtrAuthMask::from_max_known_address((1 << 48) - 1);
        UnwindRegsNative::new_with_ptr_auth_mask(mask, self.link, self.stack, self.frame)
    }

    fn of_native(pc: u64, native: UnwindRegsNative) -> Self {
        Self { pc, stack: native.sp(), frame: native.fp(), link: native.lr() }
    }
}
