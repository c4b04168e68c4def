! Two threads each do a triad of 1,000 elements, which is 2,000 FLOPs.
!
!     gfortran -O2 -fopenmp $(eaves sdk --fortran) triad.f90 $(eaves sdk --libs) -o triad
!     eaves stat -g FLOPS_DP -m -- ./triad
program marked_triad
  use, intrinsic :: iso_fortran_env, only: real64
  use eaves
  implicit none
  real(real64) :: a(1000), b(1000), c(1000), d(1000), flops
  character(len=20) :: name = "triad"
  integer :: status

  call random_number(b)
  c = b
  d = b
  call eaves_start_process("both")
  !$omp parallel num_threads(2) private(a)
  call eaves_start(name)
  a = b + c*d
  call eaves_stop("triad")
  if (any(a < 0)) error stop
  !$omp end parallel
  call eaves_stop_process("both")

  call eaves_read("triad", "flops_dp", flops, status)
  if (status == eaves_ok) print '(i0, a)', nint(flops), " FLOPs on this thread"
end program
