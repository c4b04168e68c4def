//! Reads the flags that GCC has recorded in DWARF, to compile a file again, and so that no advice names one
//! that is there already.

/// The words of a `DW_AT_producer`, such as `GNU C17 12.2.0 -march=znver3 -O3`.
pub struct Flags<'a>(&'a str);

impl<'a> Flags<'a> {
    pub const FAST_MATH: &'static str = "-ffast-math";
    pub const NO_OPENMP: &'static str = "-fno-openmp";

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

    pub fn is_fortran(&self) -> bool {
        self.0.starts_with("GNU Fortran")
    }

    /// The compiler's command and its version.
    pub fn compiler(&self) -> Option<(&'static str, &'a str)> {
        let drivers = [("GNU C++", "g++"), ("GNU C", "gcc"), ("GNU Fortran", "gfortran")];
        let (_, driver) = drivers.into_iter().find(|(language, _)| self.0.starts_with(language))?;
        Some((driver, self.0.split(' ').nth(2)?))
    }

    /// The flags that shape the code. Those that name a file or a program are left out.
    pub fn repeatable(&self) -> impl Iterator<Item = &'a str> {
        const SHAPING: [&str; 5] = ["-O", "-m", "-f", "-std=", "--param="];
        const WITH_FILES: [&str; 9] = [
            "-fplugin",
            "-fmodule",
            "-fdump",
            "-fprofile",
            "-fauto-profile",
            "-fopt-info",
            "-flto",
            "-fintrinsic-modules",
            "-fpre-include",
        ];
        self.0.split(' ').filter(|word| {
            let starts = |all: &[&str]| all.iter().any(|it| word.starts_with(it));
            starts(&SHAPING) && !starts(&WITH_FILES) && !word.contains('/')
        })
    }

    /// The sets of flags that may make a loop vectorise, the mildest first. The last has all that the others do.
    pub fn cures(&self) -> Vec<Vec<&'static str>> {
        let needed = |flags: &[(bool, &'static str)]| {
            Vec::from_iter(flags.iter().filter(|(is, _)| *is).map(|(_, it)| *it))
        };
        let basic = needed(&[
            (!["-O3", "-Ofast"].contains(&self.level()), "-O3"),
            (self.forbids_vectors(), "-ftree-loop-vectorize"),
            (self.is_for_any_processor(), "-march=native"),
        ]);
        let (errno, traps) = (
            (self.sets_errno(), "-fno-math-errno"),
            (!self.speculates_arithmetic(), "-fno-trapping-math"),
        );
        let (fast, serial) =
            ((!self.is_fast(), Self::FAST_MATH), (self.has_any(&["-fopenmp"]), Self::NO_OPENMP));
        let mut cures = Vec::new();
        for more in
            [&[][..], &[errno], &[traps], &[errno, traps], &[fast], &[serial], &[fast, serial]]
        {
            let cure = [basic.clone(), needed(more)].concat();
            if !cure.is_empty() && !cures.contains(&cure) {
                cures.push(cure);
            }
        }
        cures
    }

    /// The directive that asks for vectors, with the flag that it needs.
    pub fn simd_directive(&self, clause: &str) -> String {
        let start = if self.is_fortran() { "!$omp" } else { "#pragma omp" };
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

#[test]
fn cures_add_only_what_is_missing_and_nothing_that_names_a_file_is_repeated() {
    let flags = Flags::of(
        "GNU Fortran2008 12.2.0 -mavx2 -g -O3 -fopenmp -fplugin=x -fintrinsic-modules-path /a",
    )
    .unwrap();
    assert_eq!(Vec::from_iter(flags.repeatable()), ["-mavx2", "-O3", "-fopenmp"]);
    assert_eq!(flags.compiler(), Some(("gfortran", "12.2.0")));
    let cures = Vec::from_iter(flags.cures().iter().map(|it| it.join(" ")));
    assert_eq!(
        cures,
        ["-fno-trapping-math", "-ffast-math", "-fno-openmp", "-ffast-math -fno-openmp"]
    );
    assert!(Flags::of("GNU C17 12.2.0 -mavx2 -Ofast").unwrap().cures().is_empty());
}
