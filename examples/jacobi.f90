! Jacobi's method for Laplace's equation on a square, plain and in blocks.
!
!     eaves model examples/jacobi.f90 --function sweep -D n=20000
!     eaves model examples/jacobi.f90 --function sweep_in_blocks -D n=20000 -D width=800
program jacobi
  implicit none
  integer, parameter :: dp = kind(1d0), n = 2000, width = 800
  real(dp), allocatable :: old(:, :), new(:, :)
  integer :: step

  allocate (old(n, n), new(n, n))
  old = 0
  old(:, 1) = 1
  new = old
  do step = 1, 10
    call sweep(old, new)
    call sweep_in_blocks(new, old)
  end do
  print *, 'near the warm edge:', old(n/2, 3)

contains

  subroutine sweep(from, to)
    real(dp), intent(in) :: from(n, n)
    real(dp), intent(inout) :: to(n, n)
    integer :: i, j

    !$omp parallel do
    do j = 2, n - 1
      do i = 2, n - 1
        to(i, j) = 0.25_dp*(from(i - 1, j) + from(i + 1, j) + from(i, j - 1) + from(i, j + 1))
      end do
    end do
  end subroutine

  subroutine sweep_in_blocks(from, to)
    real(dp), intent(in) :: from(n, n)
    real(dp), intent(inout) :: to(n, n)
    integer :: i, j, first

    do first = 2, n - 1, width
      !$omp parallel do
      do j = 2, n - 1
        do i = first, min(first + width - 1, n - 1)
          to(i, j) = 0.25_dp*(from(i - 1, j) + from(i + 1, j) + from(i, j - 1) + from(i, j + 1))
        end do
      end do
    end do
  end subroutine
end program
