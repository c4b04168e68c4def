! Loops that Fortran implies. The tests damage this file at random.
subroutine implied(a, b, n)
  real(8), target :: a(n, 0:n), b(n, 0:n)
  real(8), pointer :: row(:)
  !$omp parallel workshare num_threads(2)
  a = 2*b
  !$omp end parallel workshare
  row => a(1, ::2)
  associate (inner => b(2:n - 1, 1:), s => 2*n)
    inner(:, 1) = s*sum(row(2:)**2)
  end associate
  where (a > 0) b = sqrt(a)
  forall (i=1:n, j=1:n, i > j) a(i, j) = b(j, i)
  i = n
  do while (i > 0)
    row(1) = row(1) + dot_product(a(:, i), b(:, i))
    i = i - 1
  end do
end subroutine
