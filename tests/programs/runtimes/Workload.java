// See workload.c. The loops run long enough to be compiled, and the null check then becomes a fault.
import java.io.File;
import java.util.Arrays;

public class Workload {
    static double sum(double[] values) {
        double result = 0;
        for (int i = 0; i < values.length; i++)
            result += values[i] / (i + 1);
        return result;
    }

    public static void main(String[] arguments) throws Exception {
        double[] sums = new double[2];
        Thread[] threads = new Thread[2];
        for (int index = 0; index < 2; index++) {
            int part = index;
            threads[part] = new Thread(() -> {
                for (int round = 0; round < 5000; round++) {
                    double[] values = new double[1000];
                    Arrays.fill(values, 1);
                    sums[part] = sum(values);
                }
            });
            threads[part].start();
        }
        for (Thread thread : threads)
            thread.join();
        System.out.println("sum " + (sums[0] + sums[1]));
        try {
            sum(null);
        } catch (NullPointerException error) {
            System.out.println("caught");
        }
        System.out.println("child " + new ProcessBuilder("sh", "-c", "exit 7").start().waitFor());
        System.out.println("size " + new File("/proc/self/exe").length());
        System.exit(3);
    }
}
