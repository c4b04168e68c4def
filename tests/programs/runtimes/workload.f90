! See workload.c.
program workload
  implicit none
  real(8) :: sums(2), numerator
  integer :: part, status, bytes

  numerator = 1 + command_argument_count()
  !$omp parallel do num_threads(2)
  do part = 1, 2
    sums(part) = total(term)
  end do
  print '(a, f0.12)', 'sum ', sum(sums)
  open (10, file='/nonexistent/file', status='old', iostat=status)
  print *, 'error', status
  call execute_command_line('exit 7', exitstat=status)
  print *, 'child', status
  inquire (file='/proc/self/exe', size=bytes)
  print *, 'size', bytes
  stop 3
contains
  ! To pass this one on, the compiler puts code on the stack.
  real(8) function term(i)
    integer, intent(in) :: i
    term = numerator / i
  end function

  real(8) function total(summand)
    procedure(term) :: summand
    integer :: i
    total = 0
    do i = 1, 100000
      total = total + summand(i)
    end do
  end function
end program
