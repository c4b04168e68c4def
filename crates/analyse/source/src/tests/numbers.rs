//! Tests the types and values of numbers, with a real compiler as the reference.

use std::process::Command;

use eaves_testkit::{need_tool, run};
use proptest::prelude::*;

use super::{found, found_with, nest, trace, unsupported_reason};
use crate::c::literals;
use crate::kernel::extract;
use crate::{Language, Scalar, UnsupportedReason};

/// Builds and runs a program that prints each result in which the source and the extracted kernel
/// differ.
fn assert_same_results(compiler: &str, file: &str, program: &str, flags: &[&str]) {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join(file), program).unwrap();
    run(Command::new(compiler).current_dir(&directory).args(["-w", file]).args(flags)).succeeded();
    let differing = run(&mut Command::new(directory.path().join("a.out"))).succeeded().stdout;
    assert_eq!(differing.trim(), "compared", "{program}");
}

#[test]
fn an_extracted_c_kernel_computes_what_the_source_does() {
    need_tool!("gcc");
    let integers = [
        "x[i] / 4294967296L",
        "x[i] / 4294967296",
        "x[i] + 0xffffffff",
        "(int)x[i] + 0xffffffff",
        "(int)x[i] + 4294967295",
        "(int)x[i] < 1u",
        "(int)x[i] >> 3L",
        "(unsigned)x[i] >> 3",
        "(uint64_t)x[i] % 18446744073709551557u",
        "x[i] * 0x9E3779B97F4A7C15",
        "x[i] / (1UL << 63)",
        "x[i] ^ (-1u >> 4) ^ ~0u ^ (~0ull / 3)",
        "x[i] + (0u - 1) + (uint8_t)300 + (int)0x1ffffffff + (short)-70000",
        "x[i] & 0777777777777 | 0b11",
        "x[i] + (-1 < sizeof(int)) + (-1 < 1u) + (-1L < 1u)",
        "x[i] + '\\n' + '\\x41' + '\\0' + ' '",
        "-(uint8_t)x[i] + (uint16_t)x[i]",
        "x[i] * MASK + x[i] / SEED + GIVEN + NEGATIVE * x[i]",
        "x[i] / wide + x[i] / WIDE_ITEM",
        "(x[i] == INT64_MIN) + x[i] % INT_MAX + (x[i] & UINT64_C(1) << 40) + SIZE_MAX / 7",
        "(unsigned long)((unsigned)i * 2654435761u) * 3",
        "(unsigned char)(i * 100) + (i << 40)",
    ];
    let floats = [
        "x[i] * 0.1f",
        "x[i] * (double)0.1f",
        "x[i] * 0x1.8p-53 + 0x1p-1074",
        "x[i] + (double)18446744073709551615u",
        "x[i] * M_PI + FLT_MAX * DBL_EPSILON + M_2_PI * M_SQRT1_2",
        "x[i] < 0 ? INFINITY : 1.e3f",
        "(x[i] + 2.5 * I) * conj(CMPLX(i, x[i]))",
        "(float complex)(x[i] - 1.0fi) / (3 + i * I)",
        "cimag(x[i] * (1 + 2.0i)) - __real__ (x[i] / (1 - I))",
    ];
    let assigned = |array: &str, all: &[&str]| -> String {
        let each = all.iter().enumerate();
        each.map(|(at, it)| format!("{array}[{} * i + {at}] = {it};\n", all.len())).collect()
    };
    let source = format!(
        "#include <complex.h>\n#include <float.h>\n#include <limits.h>\n#include <math.h>\n#include <stdint.h>\n\
         #define MASK 0xffffffff\n#define SEED (14695981039346656037ULL)\n\
         #if SIZE_MAX < 0xffffffff || -1 < 0u\n#error\n#endif\n\
         enum {{ WIDE_ITEM = 0x100000000 }};\nstatic const long wide = 5000000000;\n\
         void f(const long *x, long *whole, double complex *z) {{\nfor (long i = 0; i < 10; i++) {{\n{}{}}} }}\n",
        assigned("whole", &integers),
        assigned("z", &floats),
    );
    let defines = [("GIVEN", "0xdeadbeefcafef00d"), ("NEGATIVE", "-5000000000")];
    let copy =
        extract(&found("x.c", &source, &defines).unwrap().remove(0).nest.unwrap(), Language::C);
    let main = format!(
        r#"int main() {{
            long x[] = {{0, 1, -1, 77, -12345, 5000000001, -98765432109876, INT64_MAX, INT64_MIN + 1, 1L << 40}};
            static long whole[2][10 * {0}]; static double complex z[2][10 * {1}]; double variables[99];
            f(x, whole[0], z[0]);
            eaves_nest(0, 1, x, whole[1], z[1], variables);
            for (int at = 0; at < 10 * {0}; at++) if (whole[0][at] != whole[1][at]) __builtin_printf("integer %d\n", at % {0});
            for (int at = 0; at < 10 * {1}; at++) if (z[0][at] != z[1][at]) __builtin_printf("float %d\n", at % {1});
            __builtin_puts("compared");
        }}"#,
        integers.len(),
        floats.len(),
    );
    let flags = ["-DGIVEN=0xdeadbeefcafef00d", "-DNEGATIVE=-5000000000", "-fwrapv", "-lm"];
    assert_same_results("gcc", "x.c", &format!("{source}{}{main}", copy.text), &flags);
}

#[test]
fn an_extracted_fortran_kernel_computes_what_the_source_does() {
    need_tool!("gfortran");
    let source = "subroutine f(x, whole, z)
        use iso_fortran_env
        integer, parameter :: big = selected_int_kind(18), dp = kind((1d0, 0d0))
        integer(big), parameter :: prime = 1099511628211_big
        integer(8) x(10), whole(6, 10)
        complex(dp) z(4, 10), c
        do i = 1, 10
        whole(1, i) = x(i) / 4294967296_8 + mod(x(i), prime)
        whole(2, i) = int(x(i), int64) / 2_8**40 + int(i, 8) * 3000000000_int64
        whole(3, i) = ieor(ishft(x(i), -7), ishft(x(i), 13)) + shifta(x(i), 3)
        whole(4, i) = ior(iand(x(i), int(z'fffffffff', 8)), not(shiftl(x(i), 33)))
        whole(5, i) = shiftr(int(x(i), 4), 5) + shiftr(int(x(i), 2), 3)
        whole(6, i) = max(x(i), -9223372036854775807_8 - 1)
        c = cmplx(x(i), i, kind=dp)
        z(1, i) = c * conjg(c + (0.5d0, -2d0)) / c
        z(2, i) = real(c) + aimag(c) * 0.1 + c%im
        z(3, i) = cmplx(x(i), 0.1d0) + dcmplx(x(i)) + c**2
        z(4, i) = x(i) * 0.1_dp + real(x(i))
        end do
        end\n";
    let main = "integer(8) :: x(10) = [0_8, 1_8, -1_8, 77_8, -12345_8, 5000000001_8, -98765432109876_8, 9_8, -9_8, 2_8**40]
        integer(8) whole(6, 10, 2)
        complex(8) z(4, 10, 2)
        real(8) :: variables(99) = 0
        interface
        subroutine eaves_nest(share, shares, x, whole, z, variables) bind(c)
        integer(8), value :: share, shares
        integer(8) x(*), whole(*)
        complex(8) z(*)
        real(8) variables(*)
        end
        end interface
        call f(x, whole(:, :, 1), z(:, :, 1))
        call eaves_nest(0_8, 1_8, x, whole(:, :, 2), z(:, :, 2), variables)
        do k = 1, 6; if (any(whole(k, :, 1) /= whole(k, :, 2))) print *, 'integer', k; end do
        do k = 1, 4; if (any(z(k, :, 1) /= z(k, :, 2))) print *, 'complex', k; end do
        print *, 'compared'
        end\n";
    let copy = extract(&nest("x.f90", source), Language::Fortran).text;
    let program = format!("{source}{copy}{main}");
    assert_same_results("gfortran", "x.f90", &program, &["-ffree-line-length-none"]);
}

#[test]
fn every_spelling_of_a_complex_type_has_its_bytes() {
    let in_c = |declaration: &str| {
        format!("{declaration} a[n]; for (int i = 0; i < n; i++) a[i] += a[i];")
    };
    let in_fortran =
        |declaration: &str| format!("subroutine f(a, n)\n{declaration} a(n)\na = a + a\nend");
    for (file, text, part) in [
        ("x.c", in_c("double _Complex"), 8),
        ("x.c", in_c("static _Complex float"), 4),
        ("x.c", in_c("#include <complex.h>\ncomplex double"), 8),
        ("x.c", in_c("typedef float complex C; C"), 4),
        ("x.f90", in_fortran("complex"), 4),
        ("x.f90", in_fortran("complex*8"), 4),
        ("x.f90", in_fortran("complex(8)"), 8),
        ("x.f90", in_fortran("complex*16"), 8),
        ("x.f90", in_fortran("double complex"), 8),
        ("x.f90", in_fortran("complex(kind=c_double_complex)"), 8),
    ] {
        let nest = nest(file, &text);
        let expected = (Scalar::Complex(part), 200 * u64::from(part));
        assert_eq!((nest.accesses[0].scalar, nest.arrays[0].bytes), expected, "{text}");
    }
    let (_, refused) = unsupported_reason("x.c", &in_c("long double _Complex"));
    assert_eq!(refused.to_string(), "a, whose type is complex long double");
    // A complex member is aligned as its parts are.
    let record = "struct { double m; double _Complex z; } p[n]; for (int i = 0; i < n; i++) p[i].z = p[i].m;";
    assert_eq!(trace(&nest("x.c", record))[..4], [(false, 0), (true, 8), (true, 16), (false, 24)]);
}

#[test]
fn a_subscript_that_wraps_around_is_not_affine_but_one_that_steps_back_is() {
    let text = |subscript: &str| {
        format!("void f(double *a) {{ for (unsigned i = 1; i < n; i++) a[{subscript}] = 0; }}")
    };
    for subscript in ["(unsigned char)i", "i * 2654435761u"] {
        assert_eq!(
            unsupported_reason("x.c", &text(subscript)).1,
            UnsupportedReason::NotAffine,
            "{subscript}"
        );
    }
    for subscript in ["i - 1", "i + -1", "i + (0u - 1)", "i + (size_t)-1"] {
        assert_eq!(
            trace(&nest("x.c", &text(subscript)))[..2],
            [(true, 0), (true, 8)],
            "{subscript}"
        );
    }
}

#[test]
fn flags_that_change_a_c_type_are_followed_or_the_loop_is_refused() {
    for (declaration, element, flags, bytes) in [
        ("long", "a[i]", "-m32", Some(4)),
        ("long long", "a[i]", "-m32", Some(8)),
        ("enum { A }", "a[i]", "-fshort-enums", None),
        ("struct { char c; double d; }", "a[i].d", "", Some(16)),
        ("struct { char c; double d; }", "a[i].d", "-fpack-struct", None),
    ] {
        let text = format!("{declaration} a[n]; for (int i = 0; i < n; i++) {element} = 0;");
        let nest = found_with("x.c", &text, &[("n", "100")], flags).unwrap().remove(0).nest;
        assert_eq!(nest.ok().map(|it| it.arrays[0].bytes / 100), bytes, "{declaration} {flags}");
    }
}

proptest! {
    #![proptest_config(eaves_testkit::seeded())]

    #[test]
    fn an_integer_literal_keeps_its_value(bits: u64, shift in 0..64, suffix in "[uU]?(l|L|ll|LL)?") {
        let value: u64 = bits >> shift;
        for digits in [format!("{value}"), format!("{value:#x}"), format!("0{value:o}")] {
            let constant = literals::integer(&format!("{digits}{suffix}")).unwrap();
            prop_assert_eq!(constant.value(), i128::from(value));
        }
    }

    #[test]
    fn no_literal_panics(text in "['0-9.]['\\\\0-9a-fxpPuUlij.+é-]{0,24}") {
        _ = (literals::number(&text, 1), literals::character(&text));
    }
}
