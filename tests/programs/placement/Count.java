import java.nio.file.Files;
import java.nio.file.Path;

/** Prints the count of CPUs, and the real CPUs of the main thread and of one worker. */
public class Count {
    static void report(String name) {
        try {
            String status = Files.readString(Path.of("/proc/thread-self/status"));
            String cpus = status.split("Cpus_allowed_list:\\s*")[1].split("\n")[0];
            System.out.println(name + "-of-" + Runtime.getRuntime().availableProcessors() + " " + cpus);
        } catch (java.io.IOException error) {
            throw new RuntimeException(error);
        }
    }

    public static void main(String[] arguments) {
        report("main0");
        new Thread(() -> report("worker1")).start();
    }
}
