public class Named {
    static double chain(double value) {
        for (int i = 0; i < 100000; i++) value = value * 0.5 + 1;
        return value;
    }

    public static void main(String[] words) {
        double sum = 0;
        for (int round = 0; round < 4000; round++) sum += chain(round);
        System.out.println(sum);
    }
}
