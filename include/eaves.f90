! Marks regions of a Fortran program for `eaves stat -m`.
!
!     gfortran $(eaves sdk --fortran) app.f90 $(eaves sdk --libs)
!
!     use eaves
!     call eaves_start("solve")
!     ...
!     call eaves_stop("solve")
!
! It is compiled with the program, because each compiler has module files of its own.
! The procedures are those of eaves.h. Trailing blanks are not part of a name.
!
! SPDX-License-Identifier: MIT OR Apache-2.0
module eaves
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_int, c_null_char
  implicit none
  private
  public :: eaves_start, eaves_stop, eaves_start_process, eaves_stop_process
  public :: eaves_register, eaves_reset, eaves_read

  integer, parameter, public :: eaves_ok = 0, eaves_off = 1, eaves_no_region = 2, eaves_unavailable = 3

  abstract interface
    subroutine marker(region) bind(c)
      import :: c_char
      character(kind=c_char), intent(in) :: region(*)
    end subroutine
  end interface

  procedure(marker), bind(c, name="eaves_start") :: c_start
  procedure(marker), bind(c, name="eaves_stop") :: c_stop
  procedure(marker), bind(c, name="eaves_start_process") :: c_start_process
  procedure(marker), bind(c, name="eaves_stop_process") :: c_stop_process
  procedure(marker), bind(c, name="eaves_register") :: c_register
  procedure(marker), bind(c, name="eaves_reset") :: c_reset

  interface
    integer(c_int) function c_read(region, quantity, value) bind(c, name="eaves_read")
      import :: c_char, c_double, c_int
      character(kind=c_char), intent(in) :: region(*), quantity(*)
      real(c_double), intent(out) :: value
    end function
  end interface

contains

  ! "recursive" keeps each thread's copy of the name on its own stack. Joining strings would allocate.
  recursive subroutine mark(c_marker, region)
    procedure(marker) :: c_marker
    character(len=*), intent(in) :: region
    character(kind=c_char, len=len_trim(region) + 1) :: terminated
    terminated = region
    terminated(len(terminated):) = c_null_char
    call c_marker(terminated)
  end subroutine

  recursive subroutine eaves_start(region)
    character(len=*), intent(in) :: region
    call mark(c_start, region)
  end subroutine

  recursive subroutine eaves_stop(region)
    character(len=*), intent(in) :: region
    call mark(c_stop, region)
  end subroutine

  recursive subroutine eaves_start_process(region)
    character(len=*), intent(in) :: region
    call mark(c_start_process, region)
  end subroutine

  recursive subroutine eaves_stop_process(region)
    character(len=*), intent(in) :: region
    call mark(c_stop_process, region)
  end subroutine

  recursive subroutine eaves_register(region)
    character(len=*), intent(in) :: region
    call mark(c_register, region)
  end subroutine

  recursive subroutine eaves_reset(region)
    character(len=*), intent(in) :: region
    call mark(c_reset, region)
  end subroutine

  ! value is NaN unless status is eaves_ok.
  recursive subroutine eaves_read(region, quantity, value, status)
    character(len=*), intent(in) :: region, quantity
    real(c_double), intent(out) :: value
    integer, intent(out), optional :: status
    integer :: outcome
    outcome = c_read(trim(region)//c_null_char, trim(quantity)//c_null_char, value)
    if (present(status)) status = outcome
  end subroutine

end module
