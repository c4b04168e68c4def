//! Completes a read or a write that a stop has cut short.
//!
//! A stop ends such a call early, as a signal does, and many programs do not expect that. So the thread is
//! sent through a routine that transfers the rest, and returns the sum. That needs no tracer.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};

use eaves_sys::os::Task;
use iced_x86::Register::{self, R8, R9, R10, R12, RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP};
use iced_x86::{Code, IcedError, Instruction, MemoryOperand};
use libc::user_regs_struct as Registers;

use super::assembler::{Assembler, absolute};
use super::memory::{Memory, PAGE_BYTES};
use super::rest::{self, Call, MAX_BUFFERS};
use super::system_call::{Caller, Purpose};
use crate::protection::{Protection, protection_of};
use crate::stop::Stopped;

const WORD: usize = size_of::<u64>();
const SYSCALL_BYTES: u64 = 2;
/// The routine's memory has its code, the registers to restore, and a table of calls that ends with zeros.
const SAVED_OFFSET: usize = 256;
const TABLE_OFFSET: usize = 512;
const MAPPING_BYTES: usize = TABLE_OFFSET + (MAX_BUFFERS + 1) * ENTRY_BYTES;
/// The registers that an entry of the table sets. R12 has the bytes that the call is to transfer.
const ENTRY: [Register; 8] = [RAX, RDI, RSI, RDX, R10, R8, R9, R12];
const ENTRY_BYTES: usize = ENTRY.len() * WORD;
/// The address to return to follows these. In the routine, RBX has the sum and RBP points to the entry.
const SAVED: [Register; 10] = [RSP, RBX, RBP, R12, RDI, RSI, RDX, R10, R8, R9];

/// The routines that have been mapped in any process, by the stack pointer that they restore. A thread that has
/// this stack pointer cannot be in one of them, so it may use that one again.
static MAPPED: Mutex<BTreeMap<u64, Vec<u64>>> = Mutex::new(BTreeMap::new());
static ROUTINE: LazyLock<Routine> =
    LazyLock::new(|| Routine::assemble().expect("its instructions are fixed"));

struct Routine {
    code: Vec<u8>,
    after_call: u64,
}

impl Routine {
    fn assemble() -> Result<Self, IcedError> {
        let mut code = Assembler::new(0);
        let in_entry = |index| MemoryOperand::with_base_displ(RBP, (index * WORD) as i64);
        let saved = |index| absolute((SAVED_OFFSET + index * WORD) as u64);
        ENTRY.iter().enumerate().try_for_each(|(index, &it)| code.load(it, in_entry(index)))?;
        code.system_call()?;
        let after_call = code.here();
        code.lea(RCX, MemoryOperand::with_base(RAX))?;
        code.put(Instruction::with2(Code::Shr_rm64_imm8, RCX, 63))?;
        let has_failed = code.jump_forward_unless_rcx_is_zero();
        code.lea(RBX, MemoryOperand::with_base_index(RBX, RAX))?;
        code.lea(RCX, MemoryOperand::with_base(RAX))?;
        code.put(Instruction::with2(Code::Sub_r64_rm64, RCX, R12))?;
        let is_short = code.jump_forward_unless_rcx_is_zero();
        code.lea(RBP, in_entry(ENTRY.len()))?;
        code.load(RCX, in_entry(ENTRY.len() - 1))?;
        code.jump_unless_rcx_is_zero(0)?;
        code.land(has_failed);
        code.land(is_short);
        code.lea(RAX, MemoryOperand::with_base(RBX))?;
        SAVED.iter().enumerate().try_for_each(|(index, &it)| code.load(it, saved(index)))?;
        code.jump_through(saved(SAVED.len()))?;
        Ok(Self { code: code.finish(), after_call })
    }

    /// What the routine at an address will restore, if there is one.
    fn saved(&self, tid: u32, start: u64) -> Option<[u64; SAVED.len() + 1]> {
        let mut words = [0; TABLE_OFFSET / WORD];
        super::memory::read_stopped(tid, start, &mut words)?;
        let is_routine = as_bytes(&words).starts_with(&self.code);
        words[SAVED_OFFSET / WORD..].first_chunk().copied().filter(|_| is_routine)
    }
}

fn as_bytes(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|it| it.to_le_bytes()).collect()
}

/// If a thread is in the routine's system call, returns RIP, RSP and RBP of its own, from which its stack unwinds.
pub fn origin(tid: u32, rip: u64) -> Option<[u64; 3]> {
    let start = rip.checked_sub(ROUTINE.after_call).filter(|it| it % PAGE_BYTES == 0)?;
    let [rsp, _, rbp, .., rip] = ROUTINE.saved(tid, start)?;
    Some([rip, rsp, rbp])
}

/// Lets the thread go on to complete its transfer. Returns the thread instead if it has none.
pub fn complete(thread: Stopped, now: &Registers) -> Option<Stopped> {
    let Some(calls) = rest::of(thread.tid, now) else { return Some(thread) };
    // Another stop may come before the thread has run, and must not take it for one that has just left a call.
    let now = &Registers { orig_rax: u64::MAX, ..*now };
    if origin(thread.tid, now.rip).is_some() {
        // Each of the routine's calls has one buffer.
        let Call { number, arguments: [rdi, rsi, rdx, r10, r8, r9], bytes: r12 } = calls[0];
        let (rip, rax, rbx) = (now.rip - SYSCALL_BYTES, number as u64, now.rbx + now.rax);
        thread.set_registers(Registers { rip, rax, rbx, rdi, rsi, rdx, r10, r8, r9, r12, ..*now });
    } else {
        enter(thread, now, &calls);
    }
    None
}

fn enter(thread: Stopped, now: &Registers, calls: &[Call]) -> Option<()> {
    let memory = Memory::open(Task { pid: thread.tid, tid: thread.tid }).ok()?;
    let (thread, start) = room(thread, &memory, now.rsp)?;
    let &Registers { rsp, rbx, rbp, r12, rdi, rsi, rdx, r10, r8, r9, rip, .. } = now;
    let mut contents = ROUTINE.code.clone();
    contents.resize(SAVED_OFFSET, 0);
    contents.extend(as_bytes(&[rsp, rbx, rbp, r12, rdi, rsi, rdx, r10, r8, r9, rip]));
    contents.resize(TABLE_OFFSET, 0);
    for call in calls {
        let entry = [&[call.number as u64], &call.arguments[..], &[call.bytes]].concat();
        contents.extend(as_bytes(&entry));
    }
    contents.extend([0; ENTRY_BYTES]);
    memory.write(start, &contents)?;
    // The routine uses no stack. It moves the pointer only to show that it is running.
    let (rsp, rbp) = (rsp - WORD as u64, start + TABLE_OFFSET as u64);
    thread.set_registers(Registers { rip: start, rsp, rbp, rbx: now.rax, ..*now })
}

/// Finds or maps memory for a routine that restores this stack pointer.
fn room(thread: Stopped, memory: &Memory, rsp: u64) -> Option<(Stopped, u64)> {
    let (tid, mut mapped) = (thread.tid, MAPPED.lock().ok()?);
    let known = mapped.entry(rsp).or_default();
    let is_free = |start: &u64| ROUTINE.saved(tid, *start).is_some_and(|saved| saved[0] == rsp);
    if let Some(start) = known.iter().copied().find(is_free) {
        return Some((thread, start));
    }
    if protection_of(Task { pid: tid, tid }) == Some(Protection::Sandbox) {
        return None;
    }
    let (access, flags) =
        (libc::PROT_READ | libc::PROT_EXEC, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    let arguments = [0, MAPPING_BYTES as u64, access as u64, flags as u64, u64::MAX, 0];
    let caller = Caller::find(memory, Purpose::Transfer)?;
    let (thread, start) = caller.call(memory, thread, libc::SYS_mmap, arguments)?;
    let start = u64::try_from(start).ok()?;
    known.push(start);
    Some((thread, start))
}

#[test]
fn the_code_ends_before_its_data() {
    assert!(ROUTINE.code.len() <= SAVED_OFFSET);
}
