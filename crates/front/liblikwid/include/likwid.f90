! LIKWID's Fortran module, as implemented by eaves. It holds only interfaces, so any compiler
! builds likwid.mod from it with -c, and a program needs nothing but -llikwid.
!
! SPDX-License-Identifier: MIT OR Apache-2.0
module likwid
  implicit none
  interface
    subroutine likwid_markerInit()
    end subroutine
    subroutine likwid_markerThreadInit()
    end subroutine
    subroutine likwid_markerRegisterRegion(regionTag)
      character(*) :: regionTag
    end subroutine
    subroutine likwid_markerStartRegion(regionTag)
      character(*) :: regionTag
    end subroutine
    subroutine likwid_markerStopRegion(regionTag)
      character(*) :: regionTag
    end subroutine
    subroutine likwid_markerResetRegion(regionTag)
      character(*) :: regionTag
    end subroutine
    subroutine likwid_markerGetRegion(regionTag, nr_events, events, time, count)
      character(*) :: regionTag
      integer :: nr_events, count
      double precision :: events(*), time
    end subroutine
    subroutine likwid_markerNextGroup()
    end subroutine
    subroutine likwid_markerWriteFile(markerfile)
      character(*) :: markerfile
    end subroutine
    subroutine likwid_markerClose()
    end subroutine

    ! The GPU markers measure nothing.
    subroutine likwid_NvMarkerInit()
    end subroutine
    subroutine likwid_NvMarkerRegisterRegion(regionTag)
      character(*) :: regionTag
    end subroutine
    subroutine likwid_NvMarkerStartRegion(regionTag)
      character(*) :: regionTag
    end subroutine
    subroutine likwid_NvMarkerStopRegion(regionTag)
      character(*) :: regionTag
    end subroutine
    subroutine likwid_NvMarkerResetRegion(regionTag)
      character(*) :: regionTag
    end subroutine
    subroutine likwid_NvMarkerNextGroup()
    end subroutine
    subroutine likwid_NvMarkerWriteFile(filename)
      character(*) :: filename
    end subroutine
    subroutine likwid_NvMarkerClose()
    end subroutine
    subroutine likwid_RocmMarkerInit()
    end subroutine
    subroutine likwid_RocmMarkerRegisterRegion(regionTag)
      character(*) :: regionTag
    end subroutine
    subroutine likwid_RocmMarkerStartRegion(regionTag)
      character(*) :: regionTag
    end subroutine
    subroutine likwid_RocmMarkerStopRegion(regionTag)
      character(*) :: regionTag
    end subroutine
    subroutine likwid_RocmMarkerResetRegion(regionTag)
      character(*) :: regionTag
    end subroutine
    subroutine likwid_RocmMarkerNextGroup()
    end subroutine
    subroutine likwid_RocmMarkerWriteFile(filename)
      character(*) :: filename
    end subroutine
    subroutine likwid_RocmMarkerClose()
    end subroutine
  end interface
end module
