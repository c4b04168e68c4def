/** Jacobi sweeps for the heat equation. */
public class Heat {
    static final int SIDE = 1000;

    static void sweep(double[] from, double[] to) {
        for (int row = 1; row < SIDE - 1; row++)
            for (int at = row * SIDE + 1; at < (row + 1) * SIDE - 1; at++)
                to[at] = 0.25 * (from[at - 1] + from[at + 1] + from[at - SIDE] + from[at + SIDE]);
    }

    public static void main(String[] arguments) {
        double[] a = new double[SIDE * SIDE], b = new double[SIDE * SIDE];
        for (int at = 0; at < a.length; at++)
            a[at] = b[at] = 1 + at % 7;
        for (int step = 0; step < 2000; step++) {
            sweep(a, b);
            sweep(b, a);
        }
        System.out.println(a[SIDE * SIDE / 2 + SIDE / 2]);
    }
}
