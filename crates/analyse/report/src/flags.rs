//! Reads the flags that GCC has recorded in DWARF, so that no advice names one that is there already.

/// The words of a `DW_AT_producer`, such as `GNU C17 12.2.0 -march=znver3 -O3`.
pub struct Flags<'a>(&'a str);

impl<'a> Flags<'a> {
    /// Returns `None` for another compiler, and where GCC has recorded no flags.
    pub fn of(producer: &'a str) -> Option<Self> {
        (producer.starts_with("GNU ") && producer.contains(" -")).then_some(Self(producer))
    }

    fn has_any(&self, flags: &[&str]) -> bool {
        self.0.split(' ').any(|word| flags.contains(&word))
    }

    pub fn level(&self) -> &'a str {
        self.0.split(' ').rfind(|word| word.starts_with("-O")).unwrap_or("-O0")
    }

    /// From GCC 12 on, `-O2` vectorises too, but only loops that need no remainder and no checks.
    pub fn vectorises(&self) -> bool {
        let is_on =
            ["-O3", "-Ofast"].contains(&self.level()) || self.has_any(&["-ftree-vectorize"]);
        is_on && !self.forbids_vectors()
    }

    pub fn forbids_vectors(&self) -> bool {
        self.has_any(&["-fno-tree-vectorize", "-fno-tree-loop-vectorize"])
    }

    pub fn is_for_any_processor(&self) -> bool {
        self.has_any(&["-march=x86-64"]) && !self.0.contains(" -mavx")
    }

    fn is_fast(&self) -> bool {
        self.level() == "-Ofast" || self.has_any(&["-ffast-math"])
    }

    pub fn reorders_sums(&self) -> bool {
        self.is_fast() || self.has_any(&["-fassociative-math", "-funsafe-math-optimizations"])
    }

    pub fn sets_errno(&self) -> bool {
        self.0.starts_with("GNU C") && !self.is_fast() && !self.has_any(&["-fno-math-errno"])
    }

    pub fn speculates_arithmetic(&self) -> bool {
        self.is_fast() || self.has_any(&["-fno-trapping-math"])
    }

    /// The directive that asks for vectors, with the flag that it needs.
    pub fn simd_directive(&self, clause: &str) -> String {
        let start = if self.0.starts_with("GNU Fortran") { "!$omp" } else { "#pragma omp" };
        let flag =
            if self.has_any(&["-fopenmp", "-fopenmp-simd"]) { "" } else { " and -fopenmp-simd" };
        format!("`{start} simd{clause}`{flag}")
    }
}

#[test]
fn the_last_level_counts_and_fortran_has_no_errno() {
    let flags = Flags::of("GNU C17 12.2.0 -mtune=generic -march=x86-64 -g -O3 -O2").unwrap();
    assert_eq!((flags.level(), flags.vectorises(), flags.sets_errno()), ("-O2", false, true));
    assert!(flags.is_for_any_processor());
    let flags = Flags::of("GNU Fortran2008 12.2.0 -march=znver3 -O3 -fopenmp").unwrap();
    assert_eq!((flags.vectorises(), flags.sets_errno()), (true, false));
    assert_eq!(flags.simd_directive(""), "`!$omp simd`");
    assert!(Flags::of("Debian clang version 14.0.6").is_none());
}
