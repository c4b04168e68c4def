! A region of 3 x 1000 additions, whose name is padded with blanks.
program marked
  use likwid
  implicit none
  character(len=20) :: name = "a sum"
  double precision, volatile :: total = 0
  double precision :: events(8), seconds
  integer :: round, i, length = 8, calls

  call likwid_markerInit()
  call likwid_markerThreadInit()
  call likwid_markerRegisterRegion(name)
  do round = 0, 3
    call likwid_markerStartRegion(name)
    do i = 1, 1000
      total = total + 1
    end do
    call likwid_markerStopRegion("a sum")
    if (round == 0) call likwid_markerResetRegion(name)
  end do
  call likwid_markerNextGroup()
  call likwid_markerGetRegion(name, length, events, seconds, calls)
  print '(i0, 1x, i0)', calls, nint(events(1))
  call likwid_markerClose()
end program
