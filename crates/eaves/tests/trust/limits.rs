//! Tests the input limits in docs/limits.md, with memory and CPU time capped.

use crate::{MODEL, assert_refused, capped, marked};

const HOSTS: &str = "mpirun -n 1 --dry-run --root $STORED/snapshot.json -f";
const LOOP_IN_C: &str = "void f(double *a) { for (int i = 0; i < n; i++) a[i] = 2 * a[i]; }\n";
const LOOP_IN_FORTRAN: &str = "real(8) a(n)\ndo i = 1, n\na(i) = 2 * a(i)\nend do\n";

/// Repeats `pattern` for each number below `count`, with `@` as that number and `$` as the next.
fn numbered(count: usize, pattern: &str) -> String {
    let line = |n: usize| pattern.replace('@', &n.to_string()).replace('$', &(n + 1).to_string());
    (0..count).map(line).collect()
}

#[test]
fn an_endless_or_huge_file_is_refused() {
    for command in ["list groups", "bench", "machine --show", MODEL, HOSTS, "likwid perfctr -H -g"]
    {
        assert_refused(&capped(&format!("{command} /dev/zero"), "f", ""), "limit of 1 MiB");
    }
    let directory = tempfile::tempdir().unwrap();
    let huge = directory.path().join("huge.json");
    std::fs::File::create(&huge).unwrap().set_len(17 << 30).unwrap();
    for (command, limit) in [
        ("topo --root", "256 MiB"),
        ("merge", "1 GiB"),
        ("report", " GiB"),
        ("diff $STORED/stat.json", "1 GiB"),
    ] {
        assert_refused(&capped(&format!("{command} {}", huge.display()), "f", ""), limit);
    }
}

#[test]
fn what_nests_too_deep_or_has_too_many_parts_is_refused() {
    let (brackets, yaml) = ("(".repeat(15_000), "kerncraft version: 1\nk0: &k0 [1]\n");
    let model = |ending: &str| format!("{MODEL} f.{ending}");
    for (command, contents, cause) in [
        ("list groups f.toml".into(), format!("metrics.a.formula = '{brackets}'"), "nest 64 deep"),
        ("list groups f.toml".into(), format!("a = {}", "[".repeat(100_000)), "recurs"),
        (
            "list groups f.toml".into(),
            numbered(1001, "metrics.m@.formula = '1'\n"),
            ":1001:25: a group may have 1000",
        ),
        ("bench f.kernel".into(), format!("a[i] = {brackets}"), "100"),
        ("bench f.kernel".into(), "a[i] = b[i]\n".repeat(9000), "20,000 tokens"),
        (
            "machine --show f.yml".into(),
            yaml.to_owned() + &numbered(30_000, "k$: &k$ [*k@]\n"),
            "32 levels",
        ),
        (
            "machine --show f.yml".into(),
            yaml.to_owned() + &numbered(25, "k$: &k$ [*k@, *k@]\n"),
            "a million values",
        ),
        (format!("{HOSTS} f.txt"), "a[1-60000]\nb[1-60000]".into(), "100000 hosts at most"),
        (
            format!("{HOSTS} f.txt"),
            format!("a[1-99999]{}", " 1".repeat(400_000)),
            "1:14: this host has a number",
        ),
        (model("c"), brackets.clone(), "nest more than 250"),
        (model("c"), numbered(5001, "int f@(){}"), "5000 functions"),
        (model("c"), format!("int {}g;", numbered(20_000, "g@,")), "20000 global names"),
        (
            model("c"),
            format!("#define F({}z) {}\nF()", numbered(50_000, "p@,"), "z ".repeat(50_000)),
            "a million tokens",
        ),
        (model("f90"), format!("a = {}", "sum(".repeat(200_000)), "nest more than 250"),
        (
            model("c"),
            LOOP_IN_C.replace("i++", "i += -9223372036854775807 - 1").replace('<', ">"),
            "limit of 2⁵⁶",
        ),
        (model("f90"), "do i = 1, 2\n".repeat(63), "nest more than 62"),
        (
            model("f90"),
            format!("real p, q\n{}", "p => q\n".repeat(100_000)),
            "2000 pointer assignments",
        ),
    ] {
        let name = command.rsplit(' ').next().unwrap();
        assert_refused(&capped(&command, name, contents), cause);
    }
}

/// A naive parser would need quadratic time or memory, or a very deep stack, for each of these inputs.
#[test]
fn a_loop_is_found_beside_long_and_repetitive_text() {
    let chain = numbered(300, "else if (k == @) then\nk = 0\n");
    for (name, contents) in [
        ("f.c", format!("#if 0\n{}\n#endif\n{LOOP_IN_C}", "\\\"".repeat(200_000))),
        (
            "f.c",
            format!(
                "typedef int t0;{}{LOOP_IN_C}",
                numbered(2000, &format!("typedef t@ {}t$;", "*".repeat(40)))
            ),
        ),
        (
            "f.c",
            format!(
                "struct s0 {{ int a; }};{}struct s40 g;{LOOP_IN_C}",
                numbered(40, "struct s$ { struct s@ a, b; };")
            ),
        ),
        (
            "f.f90",
            format!(
                "type t\ntype(t), pointer :: left, right\nend type\ntype(t) tree\n{LOOP_IN_FORTRAN}end"
            ),
        ),
        ("f.f90", format!("#define A {}\n{LOOP_IN_FORTRAN}end", "\\\n".repeat(400_000))),
        (
            "f.f90",
            format!(
                "real b0(9)\n{}{LOOP_IN_FORTRAN}end",
                numbered(60, "real b$(size(b@) + size(b@))\n")
            ),
        ),
        ("f.f90", format!("{}{LOOP_IN_FORTRAN}end", numbered(50_000, "real x@\n"))),
        (
            "f.f90",
            format!("{}{LOOP_IN_FORTRAN}end", numbered(4000, "module m@\nreal x@, y@\nend\n")),
        ),
        ("f.f90", format!("{LOOP_IN_FORTRAN}read *, k\nif (k < 0) then\n{chain}end if\nend")),
    ] {
        let found = capped(&format!("{MODEL} {name}"), name, &contents);
        assert_eq!(found.status, 0, "{}: {}", &contents[..40], found.stderr);
        let it = &found.stdout_json()["loops"][0];
        assert_eq!(
            (it["iterations"].as_f64(), it["flops_per_iteration"].as_f64()),
            (Some(5000.0), Some(1.0))
        );
    }
}

#[test]
fn regions_beyond_the_capacity_are_omitted_and_no_total_hides_that() {
    // The cap leaves the counts 32 MiB, and each of these pairs of a thread and a region takes over 4,000 bytes.
    let program = marked("crowd.c");
    let command = format!("stat -m -g OS --json -o - -- {} 1000 10 4000", program.path.display());
    let result = capped(&command, "f", "").succeeded().stdout_json();
    assert!(result["warnings"].to_string().contains("the memory for counts ran out"));
    let first = &result["regions"][1];
    assert!((700..(32 << 20) / 40_000).contains(&first["threads"].as_array().unwrap().len()));
    assert!(first["total"]["values"]["cpu_seconds"].is_null(), "{}", first["total"]);
}
