! With -fopenmp, gfortran no longer knows that these arrays are distinct. They are too many to check
! as the program runs, so the loops stay scalar.
subroutine alone(n, a, b, c, d, e, f, g, h)
  real(8), dimension(n) :: a, b, c, d, e, f, g, h
  !$omp parallel do
  do i = 1, n
    a(i) = e(i) + f(i)
    b(i) = f(i) + g(i)
    c(i) = g(i) + h(i)
    d(i) = h(i) + e(i)
    a(i) = a(i) * g(i)
    b(i) = b(i) * h(i)
    c(i) = c(i) * e(i)
    d(i) = d(i) * f(i)
  end do
end

subroutine with_a_call(n, a, b, c, d, e, f, g, h)
  real(8), dimension(n) :: a, b, c, d, e, f, g, h
  !$omp parallel do
  do i = 1, n
    a(i) = e(i) + f(i)
    b(i) = f(i) + g(i)
    c(i) = g(i) + h(i)
    d(i) = h(i) + e(i)
  end do
  call elsewhere(a)
end
