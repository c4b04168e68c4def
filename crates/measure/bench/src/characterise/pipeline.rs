//! Measures the widths of an x86-64 core, and what its stalls cost.

use eaves_machine::Pipeline;

use super::arithmetic::SHORT_BUDGET;
use super::survey::Survey;
use super::translation::Translation;
use crate::system::pages::{PageSize, Pages};
use crate::{BenchError, Budget, team};

/// Another tenant can slow a core for a while, so all loops are timed this often, and the best times count.
const ROUNDS: usize = 3;
const BRIEF: Budget = Budget { min_seconds: 0.001, max_seconds: SHORT_BUDGET.max_seconds };
/// No TLB holds half as many pages.
const PAGES: usize = 16_384;
const PAGE_BYTES: usize = 4096;
const LINE_BYTES: usize = 64;
/// The copies of its body that a loop has.
const COPIES: usize = 48;

#[repr(align(64))]
struct Line([u64; 8]);

/// Makes a function that runs this many copies of some instructions in each pass. RDI points to a zeroed line.
macro_rules! repeating {
    ($copies:expr, $($line:literal),*) => {
        (|passes: u64| {
            let mut line = Line([0; 8]);
            // SAFETY: The loops access only the line, and change only the flags and the registers that a call may.
            unsafe {
                std::arch::asm!(
                    "xorps xmm0, xmm0", ".p2align 6", "2:", ".rept {copies}", $($line,)* ".endr", "dec r11", "jnz 2b",
                    copies = const $copies,
                    in("rdi") line.0.as_mut_ptr(),
                    in("rax") 1u64,
                    in("r11") passes.max(1),
                    clobber_abi("C"),
                    options(nostack),
                )
            }
        }) as fn(u64)
    };
}

/// A linked list whose nodes are whole cache lines, `spacing` apart and in random order.
struct List {
    pages: Pages,
    offsets: Vec<u32>,
}

impl List {
    fn new(spacing: usize, size: PageSize) -> Result<Self, BenchError> {
        let mut pages =
            Pages::new(PAGES * spacing, size).map_err(BenchError::system("allocate memory"))?;
        let mut random = fastrand::Rng::with_seed(0);
        let offset =
            |node| (node * spacing + random.usize(..spacing / LINE_BYTES) * LINE_BYTES) as u32;
        let mut offsets = Vec::from_iter((0..PAGES).map(offset));
        random.shuffle(&mut offsets);
        for (&offset, next) in offsets.iter().zip(offsets.iter().cycle().skip(1)) {
            pages.bytes_mut()[offset as usize..][..4].copy_from_slice(&next.to_ne_bytes());
        }
        Ok(Self { pages, offsets })
    }

    fn next(&self, offset: u32) -> u32 {
        self.pages.bytes()[offset as usize..].first_chunk().map_or(0, |&it| u32::from_ne_bytes(it))
    }

    fn chase(&self, passes: u64) {
        std::hint::black_box(
            (0..passes * PAGES as u64).fold(self.offsets[0], |at, _| self.next(at)),
        );
    }

    fn gather(&self, passes: u64) {
        for _ in 0..passes {
            std::hint::black_box(self.offsets.iter().fold(0, |all, &at| all ^ self.next(at)));
        }
    }
}

impl Survey<'_> {
    /// The cycles of one pass.
    fn cycles(&self, run: &(dyn Fn(u64) + Sync)) -> Result<f64, BenchError> {
        let prepare = |_| Ok(|&passes: &u64| run(passes));
        let estimate = team::run(&self.cores[..1], prepare, |team| {
            Ok(BRIEF.per_repeat(|passes| team.time(passes)))
        })?;
        self.record(&estimate.quality);
        Ok(estimate.best * estimate.high_clock_hertz)
    }

    pub(super) fn least_cycles<const N: usize>(
        &self,
        loops: [&(dyn Fn(u64) + Sync); N],
    ) -> Result<[f64; N], BenchError> {
        let mut least = [f64::INFINITY; N];
        for index in (0..ROUNDS).flat_map(|_| 0..N) {
            least[index] = least[index].min(self.cycles(loops[index])?);
        }
        Ok(least)
    }

    pub(super) fn pipeline(&self) -> Result<Option<Pipeline>, BenchError> {
        let [
            moves,
            additions,
            logic,
            shuffles,
            branches,
            forwarding,
            integer_forwarding,
            failed_forwarding,
            atomic,
        ] = self
            .least_cycles([
                &repeating!(
                    COPIES,
                    "mov rcx, rax",
                    "movaps xmm1, xmm0",
                    "mov rdx, rax",
                    "movaps xmm2, xmm0"
                ),
                &repeating!(
                    COPIES,
                    "add rcx, rax",
                    "add rdx, rax",
                    "add rsi, rax",
                    "add r8, rax",
                    "add r9, rax",
                    "add r10, rax"
                ),
                &repeating!(
                    COPIES,
                    "por xmm1, xmm0",
                    "por xmm2, xmm0",
                    "por xmm3, xmm0",
                    "por xmm4, xmm0",
                    "por xmm5, xmm0",
                    "por xmm6, xmm0",
                    "por xmm7, xmm0",
                    "por xmm8, xmm0"
                ),
                &repeating!(COPIES, "pshufd xmm1, xmm0, 1", "pshufd xmm2, xmm0, 2"),
                &repeating!(COPIES, "test rax, rax", "jz 2b"),
                &repeating!(COPIES, "movaps [rdi], xmm0", "movaps xmm0, [rdi]"),
                &repeating!(COPIES, "mov [rdi], rax", "mov rax, [rdi]"),
                &repeating!(COPIES, "movlps [rdi], xmm0", "movaps xmm0, [rdi]"),
                &repeating!(COPIES, "lock add [rdi], rax"),
            ])?
            .map(|cycles| cycles / COPIES as f64);
        // A new chain can start once the scheduler has taken in the rest of the one before.
        let [one_chain, many_chains] = self.least_cycles([
            &repeating!(1, ".rept 256", "mulsd xmm0, xmm0", ".endr"),
            &repeating!(1, "xorps xmm0, xmm0", ".rept 256", "mulsd xmm0, xmm0", ".endr"),
        ])?;
        // Both branches follow a xorshift generator, but the first tests no bit of it.
        let [empty, predicted, random] = self.least_cycles([
            &repeating!(0, "nop"),
            &repeating!(
                1,
                "mov rcx, rax",
                "shl rcx, 7",
                "xor rax, rcx",
                "mov rcx, rax",
                "shr rcx, 9",
                "xor rax, rcx",
                "test rsi, 0",
                "jz 3f",
                "nop",
                "3:"
            ),
            &repeating!(
                1,
                "mov rsi, rax",
                "mov rcx, rax",
                "shl rcx, 7",
                "xor rax, rcx",
                "mov rcx, rax",
                "shr rcx, 9",
                "xor rax, rcx",
                "test rsi, 1",
                "jz 3f",
                "nop",
                "3:"
            ),
        ])?;
        let (small, huge) =
            (List::new(PAGE_BYTES, PageSize::Small)?, List::new(PAGE_BYTES, PageSize::Huge)?);
        let dense = List::new(LINE_BYTES, PageSize::Huge)?;
        let [on_small, on_huge, on_few, gathering] = self
            .least_cycles([
                &|it| small.chase(it),
                &|it| huge.chase(it),
                &|it| dense.chase(it),
                &|it| small.gather(it),
            ])?
            .map(|cycles| cycles / PAGES as f64);
        let Translation { refill, entries, walk } = self.translation()?;
        Ok(Some(Pipeline {
            strided_walks: 1.0 / walk,
            tlb_refills: 1.0 / refill,
            tlb_entries: entries as f64,
            width: 4.0 / moves,
            integer_units: 6.0 / additions,
            vector_units: 8.0 / logic,
            shuffle_units: 2.0 / shuffles,
            branch_units: 1.0 / branches,
            taken_branches: 1.0 / empty,
            page_walks: 1.0 / gathering,
            scheduler: (256.0 * (1.0 - many_chains / one_chain)).max(16.0),
            // Half of the random branches are mispredicted, and the generator's step passes meanwhile.
            misprediction: (2.0 * random - predicted).max(1.0),
            forwarding,
            integer_forwarding,
            failed_forwarding,
            atomic,
            page_walk: (on_small - on_few).max(1.0),
            huge_page_walk: (on_huge.min(on_small) - on_few).max(1.0),
        }))
    }
}
