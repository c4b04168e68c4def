! Ends with a backtrace, for which the runtime reads /proc/self/exe.
program bounds
  real(8), allocatable :: values(:)
  allocate (values(3))
  values(4 + command_argument_count()) = 1
end program
