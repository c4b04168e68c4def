! Each thread of a team reports its mask, as the kernel gives it.
program team
  use omp_lib
  implicit none
  character(4096) :: line
  integer :: unit

  !$omp parallel private(line, unit)
  !$omp critical
  open (newunit=unit, file='/proc/thread-self/status', action='read')
  do
    read (unit, '(a)') line
    if (index(line, 'Cpus_allowed_list:') == 1) exit
  end do
  close (unit)
  print '(a, i0, 1x, a)', 'omp', omp_get_thread_num(), trim(line(20:))
  !$omp end critical
  !$omp end parallel
end program team
