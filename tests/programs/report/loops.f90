module grid
contains
  subroutine relax(a, n)
    integer, intent(in) :: n
    double precision, intent(inout) :: a(n)
    integer :: i
    do i = 1, n ! triad
      a(i) = 0.5d0 * a(i) + 1
    end do
  end subroutine
end module

program main
  use grid
  double precision, save :: a(1000)
  integer :: round
  do round = 1, 1000
    call relax(a, 1000)
  end do
end program
